"""Mining suites, running them, and judging whether their results may change a route."""
