"""Talks to GitHub, through gh and git. It knows no change and no ledger."""
