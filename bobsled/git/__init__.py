"""Everything that runs git: the mirror, harvest, merge candidates and local landing."""
