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
conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "Install Docker Compose 2 or later, or micromamba, and run this again." >&2
    exit 1
}
"$conda" create --yes --quiet --prefix "$PWD/$folder" --override-channels --channel conda-forge "docker-compose>=2"
