"""Asks the workflow what is due, does it, and reports back as a command."""
