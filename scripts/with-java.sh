#!/bin/sh
# Run a command with Java 17 or later: the machine's, or else conda-forge's OpenJDK in .jdk/.
set -eu
jdk="$(cd "$(dirname "$0")/.." && pwd)/.jdk"

recent() {
    version=$("$1" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
    [ "${version:-0}" -ge 17 ]
}

if recent "${JAVA_HOME:+$JAVA_HOME/bin/}java"; then
    exec "$@"
elif recent java; then
    unset JAVA_HOME
    exec "$@"
fi
if ! recent "$jdk/lib/jvm/bin/java"; then
    sh "$(dirname "$0")/conda-create.sh" "$jdk" "openjdk>=17,<22" \
        "Java 17 or later (such as the package openjdk-17-jre-headless)"
fi
export JAVA_HOME="$jdk/lib/jvm" PATH="$jdk/lib/jvm/bin:$PATH"
exec "$@"
