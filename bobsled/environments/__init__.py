"""Workspaces, execution providers, process supervision and egress."""
