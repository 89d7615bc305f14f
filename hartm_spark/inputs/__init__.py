"""Internal: from what the user typed to tokenised documents.

`finding` lists the files, `opening` gives their bytes and text, `formats` cuts those into records, and `rows` makes
documents of them. `registry` names the formats.
"""
