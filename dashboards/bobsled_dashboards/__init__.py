"""The control room: a Panel dashboard. It is a client of the control plane, and holds no rules."""
