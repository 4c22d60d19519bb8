"""Metrics, forecasts, holonomy and uniqueness: the numbers that judge a model."""
