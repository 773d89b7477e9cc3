"""The append-only, hash-chained record, its retained files and its typed tables."""
