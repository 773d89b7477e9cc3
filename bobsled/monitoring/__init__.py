"""Metrics from production, and the bands that watch them."""
