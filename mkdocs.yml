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
