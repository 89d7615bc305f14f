#!/bin/sh
# Put Kubernetes' API server into FOLDER/server/bin, and the etcd that holds its data into FOLDER/etcd/bin.
set -eu
folder=$1

sh "$(dirname "$0")/conda-create.sh" "$PWD/$folder/server" "kubernetes-server=1.34"
sh "$(dirname "$0")/conda-create.sh" "$PWD/$folder/etcd" "etcd>=3.4"
