#!/bin/sh
# Install conda-forge's PACKAGE into the folder PREFIX. OTHERWISE names what would do in place of micromamba.
set -eu
prefix=$1
package=$2
otherwise=${3:+$3, or }

conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "Install ${otherwise}micromamba, and run this again." >&2
    exit 1
}
"$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$package" >&2
