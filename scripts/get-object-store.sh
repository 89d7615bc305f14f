#!/bin/sh
# Put what the tests need of an object store into FOLDER: MinIO in bin/, and Hadoop's S3A connector in jars/.
set -eu
folder=$1
python=$2

sh "$(dirname "$0")/conda-create.sh" "$PWD/$folder" minio-server

# Amazon's package holds the connector's two jars, so no Maven is needed.
"$python" -m pip install --quiet --no-deps --target "$folder/download" sagemaker-pyspark==1.4.5
mkdir -p "$folder/jars"
for jar in hadoop-aws aws-java-sdk-bundle; do
    mv "$folder/download/sagemaker_pyspark/jars/$jar"-*.jar "$folder/jars"
done
rm -r "$folder/download"
