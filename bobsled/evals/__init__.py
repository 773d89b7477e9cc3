"""Measuring runners: the adapter suite and trials."""
