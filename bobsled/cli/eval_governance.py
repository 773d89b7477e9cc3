"""Commands that hold the config to evidence: promoting a route, and policy cases."""
