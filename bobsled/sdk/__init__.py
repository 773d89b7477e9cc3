"""The Python interface behind bobsled.connect()."""
