"""A scripted model for the real CLIs and the reference runner. Whatever comes from it is simulated."""
