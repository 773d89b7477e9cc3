"""The control plane's process and its HTTP wiring. Holds no rules."""
