# A small Spark cluster on one machine; docs/cluster.md describes it.
#   docker compose up --build demo          train the demo on the cluster
#   docker compose --profile airflow up     the cluster, the demo and Airflow
name: hartm

x-node: &node
  image: hartm-spark  # built by the master's service
  pull_policy: never
  init: true
  user: "1000"
  volumes:
    - data:/data

x-worker: &worker
  <<: *node
  command:
    - spark-class
    - org.apache.spark.deploy.worker.Worker
    - --cores
    - ${HARTM_WORKER_CORES:-1}
    - --memory
    - ${HARTM_WORKER_MEMORY:-2g}
    - spark://${HARTM_MASTER_HOST:-master}:${HARTM_MASTER_PORT:-7077}
  environment:
    SPARK_WORKER_DIR: /home/hartm/work
  depends_on:
    master:
      condition: service_healthy

services:
  master:
    <<: *node
    build: .
    hostname: master
    command:
      - spark-class
      - org.apache.spark.deploy.master.Master
      - --host
      - ${HARTM_MASTER_HOST:-master}
      - --port
      - ${HARTM_MASTER_PORT:-7077}
    environment:
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false -Dspark.ui.killEnabled=false
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('master', 8080), 2)"]
      interval: 3s
      retries: 40

  worker-1: *worker
  worker-2: *worker

  demo:
    <<: *node
    command:
      - sh
      - -ec
      - |
        python examples/state_of_the_union.py /data/sotu.jsonl
        spark-submit --master spark://${HARTM_MASTER_HOST:-master}:${HARTM_MASTER_PORT:-7077} \
          --properties-file conf/spark-cluster.conf \
          jobs/train.py /data/sotu.jsonl --config conf/demo.yaml --out /data/sotu-model --overwrite
    ports:
      - 127.0.0.1:4040:4040
    depends_on: [worker-1, worker-2]

  airflow:
    <<: *node
    profiles: [airflow]
    command: [airflow, standalone]  # It makes up a password for `admin` at its first start, and prints it.
    environment:
      AIRFLOW_HOME: /data/airflow
      AIRFLOW__CORE__DAGS_FOLDER: /opt/hartm/jobs
      AIRFLOW__CORE__LOAD_EXAMPLES: "false"
      AIRFLOW_CONN_SPARK_DEFAULT: >-
        {"conn_type": "spark", "host": "spark://${HARTM_MASTER_HOST:-master}:${HARTM_MASTER_PORT:-7077}"}
    ports:
      - 127.0.0.1:8090:8080
    depends_on: [worker-1, worker-2]

volumes:
  data:
