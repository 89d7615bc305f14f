#!/bin/sh
# Put conda-forge's llama.cpp into FOLDER/bin, and a small chat model into FOLDER/model.gguf.
set -eu
folder=$1
python=$2

sh "$(dirname "$0")/conda-create.sh" "$PWD/$folder" "llama.cpp=*=cpu*"
"$python" -m pip install --quiet --upgrade --target "$folder/converter" gguf huggingface_hub safetensors
PYTHONPATH="$folder/converter" "$python" scripts/make-test-llm.py "$folder/model.gguf"
