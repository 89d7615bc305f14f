site_name: hartm-spark
site_description: Hierarchical topic models on Spark
strict: true
use_directory_urls: false # so that site/index.html opens from disk
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - index.md
  - Bring your files: [input.md, sources.md, tables.md, text.md, copies.md]
  - Train: [settings.md, modalities.md, embeddings.md, taxonomy.md, regularizers.md, classics.md]
  - Look at the result: [browsing.md, map.md, fit.md, serving.md, trends.md, exporting.md]
  - Correct it: [editing.md, generated-names.md, evaluating.md, quality.md]
  - Keep it in service: [updating.md, publishing.md, cluster.md, connect.md, kubernetes.md, airflow.md, privacy.md, performance.md, gpu.md, formats.md]
  - Call it from code: [python.md, spark-ml.md, reference.md]
  - How it works: [method.md, paper.md, bigartm.md, architecture.md]
validation:
  anchors: warn
  omitted_files: warn
