# One image for every role: Spark's master and workers, the driver, and Airflow.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 hartm \
    && install --directory --owner hartm --group hartm /data

# Airflow's Spark provider brings a pyspark without spark-submit, so it gets an environment of its own.
COPY jobs/airflow-requirements.txt /opt/hartm/jobs/
RUN python -m venv /opt/airflow \
    && /opt/airflow/bin/pip install --no-cache-dir --requirement /opt/hartm/jobs/airflow-requirements.txt

WORKDIR /opt/hartm
COPY . .
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir ".[demo]"

ENV PATH=/opt/venv/bin:$PATH:/opt/airflow/bin \
    PYSPARK_PYTHON=/opt/venv/bin/python \
    NUMBA_CACHE_DIR=/home/hartm/.cache/numba
USER 1000
CMD ["hartm", "--help"]
