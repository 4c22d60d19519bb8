"""Optimisers, schedules and the training step."""
