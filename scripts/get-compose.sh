#!/bin/sh
# Put a docker-compose into FOLDER/bin: the machine's, or else conda-forge's. Checking a file needs no Docker engine.
set -eu
folder=$1

for compose in "docker compose" "docker-compose"; do
    if $compose version --short 2>/dev/null | grep -qv '^v\{0,1\}1\.'; then
        mkdir -p "$folder/bin"
        printf '#!/bin/sh\nexec %s "$@"\n' "$compose" >"$folder/bin/docker-compose"
        chmod +x "$folder/bin/docker-compose"
        exit
    fi
done
sh "$(dirname "$0")/conda-create.sh" "$PWD/$folder" "docker-compose>=2" "Docker Compose 2 or later"
