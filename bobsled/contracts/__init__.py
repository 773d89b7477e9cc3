"""Frozen records that cross every boundary."""
