"""States and coefficients from noisy measurements, and their uncertainty."""
