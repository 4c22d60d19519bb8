"""A robot: its first fit, and which combinations of its parameters motion can show."""
