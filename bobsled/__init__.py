"""Bobsled: agents do the work; Bobsled decides what may happen next and keeps the proof."""

__version__ = "0.1.0"
