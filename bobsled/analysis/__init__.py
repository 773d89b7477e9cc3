"""Statistics, recommendations, charts and reports on eval results."""
