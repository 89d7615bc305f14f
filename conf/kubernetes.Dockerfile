# The image of Spark's driver and executor pods; docs/kubernetes.md describes it. From the repository's root:
#   docker build --file conf/kubernetes.Dockerfile --tag IMAGE .
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 hartm

WORKDIR /opt/hartm
COPY . .
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir .

ENV PATH=/opt/venv/bin:$PATH \
    PYSPARK_PYTHON=/opt/venv/bin/python \
    NUMBA_CACHE_DIR=/home/hartm/.cache/numba
USER 1000
# Spark puts the files of --files and --archives into the working folder.
WORKDIR /home/hartm
ENTRYPOINT ["tini", "--", "sh", "/opt/hartm/conf/kubernetes-entrypoint.sh"]
