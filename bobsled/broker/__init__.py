"""The action broker: the tools through which a brokered agent writes and runs, each authorized and recorded first."""
