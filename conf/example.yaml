# hartm train articles.jsonl --config conf/example.yaml --out model
# Every key is optional. docs/settings.md lists them all.

levels:                     # Leave this out to have the sizes chosen from the data.
  - 10
  - 50
  - topics: 250             # A level may override the training keys.
    hierarchy_sparsing: 0.1

id_column: url
text_column: [title, body]  # Joined.
title_column: title
date_column: published
keep_columns: [section]     # Copied into the documents table.

modalities:
  tags: 0.2                 # The tags weigh a fifth of the text in all.
  authors:
    weight: 0               # Shown with each topic, without shaping any.
    separator: ";"
    min_df: 3

language: auto
stop_words: [said, mr]
min_df: 10

decorrelation: 0.05         # A share, which means the same on a collection of any size.
theta_sparsing: {share: 0.1, after: 3}
