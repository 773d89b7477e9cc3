"""Reading results that were measured elsewhere."""
