"""Reaches the control plane, and starts it when it is not running."""
