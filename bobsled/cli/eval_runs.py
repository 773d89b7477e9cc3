"""Commands that make and run eval suites."""
