#!/bin/sh
# Starts a pod of Spark's. Spark names the role in the first argument, and gives the rest in the environment.
set -eu

SPARK_HOME=${SPARK_HOME:-$(find_spark_home.py)}
export SPARK_HOME

case ${1:-} in
driver)
    shift
    # This pod is the cluster's side of cluster mode, so the driver runs right here.
    exec "$SPARK_HOME/bin/spark-submit" --deploy-mode client \
        --conf "spark.driver.bindAddress=$SPARK_DRIVER_BIND_ADDRESS" "$@"
    ;;
executor)
    set --
    while option=$(printenv "SPARK_JAVA_OPT_$#"); do # They are numbered from 0, and may hold spaces.
        set -- "$@" "$option"
    done
    classes=
    for more in "${SPARK_CLASSPATH:-}" "${SPARK_CONF_DIR:-}" "$SPARK_HOME/jars/*" "${HADOOP_CONF_DIR:-}" \
        "${SPARK_DIST_CLASSPATH:-}"; do
        classes=$classes${more:+$more:}
    done
    exec "${JAVA_HOME:+$JAVA_HOME/bin/}java" "$@" "-Xmx$SPARK_EXECUTOR_MEMORY" -cp "$classes$PWD" \
        org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend \
        --app-id "$SPARK_APPLICATION_ID" --driver-url "$SPARK_DRIVER_URL" \
        --executor-id "$SPARK_EXECUTOR_ID" --cores "$SPARK_EXECUTOR_CORES" \
        --resourceProfileId "$SPARK_RESOURCE_PROFILE_ID" \
        --hostname "$SPARK_EXECUTOR_POD_IP" --podName "$SPARK_EXECUTOR_POD_NAME"
    ;;
*)
    exec "$@"
    ;;
esac
