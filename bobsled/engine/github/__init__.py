"""GitHub as the outer gate."""
