"""What a repository is built and tested with, read from its own files. Nothing in them is run."""
