"""Runs one agent or one set of checks. Knows no ledger and no change."""
