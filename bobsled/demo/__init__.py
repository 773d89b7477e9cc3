"""A sample repository and a scripted, simulated agent."""
