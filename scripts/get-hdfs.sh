#!/bin/sh
# Put what the tests need to run a NameNode and a DataNode into FOLDER: Hadoop's jars in jars/, and their Java in java/.
set -eu
folder=$PWD/$1

sh "$(dirname "$0")/conda-create.sh" "$folder/java" openjdk=8

# Later PySparks hold only Hadoop's client. This one has the servers of 2.7, so no Maven is needed.
conda=$(command -v micromamba || command -v mamba || command -v conda)
"$conda" create --yes --quiet --no-deps --prefix "$folder/download" --override-channels --channel conda-forge pyspark=2.4
rm -rf "$folder/jars"
mv "$(find "$folder/download" -type d -path '*/pyspark/jars')" "$folder/jars"
rm -rf "$folder/download"
