"""A repository's policy: config, policies and prompts, as of one commit."""
