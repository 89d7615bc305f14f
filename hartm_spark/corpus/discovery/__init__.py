"""Internal: what scans of a collection find besides its words: boilerplate, phrases and usual spellings."""
