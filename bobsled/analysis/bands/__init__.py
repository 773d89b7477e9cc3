"""Control bands: pure functions from a series and a band to signals and incidents. Start at `evaluation.evaluate`."""
