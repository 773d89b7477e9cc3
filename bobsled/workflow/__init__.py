"""The pure workflow: state and command in, events or a refusal out. No I/O and no clock."""
