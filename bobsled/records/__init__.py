"""The records that travel with a repository, under .bobsled/changes/."""
