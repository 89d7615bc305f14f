#!/bin/sh
# Put conda-forge's llama.cpp into FOLDER/bin, and a small chat model into FOLDER/model.gguf.
set -eu
folder=$1
python=$2

conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "Install micromamba, and run this again." >&2
    exit 1
}
"$conda" create --yes --quiet --prefix "$PWD/$folder" --override-channels --channel conda-forge "llama.cpp=*=cpu*"
"$python" -m pip install --quiet --upgrade --target "$folder/converter" gguf huggingface_hub safetensors
PYTHONPATH="$folder/converter" "$python" scripts/make-test-llm.py "$folder/model.gguf"
