"""A rigid body in space: its kind, its shape, and first values of its parameters."""
