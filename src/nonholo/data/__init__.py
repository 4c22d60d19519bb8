"""Sampling, noise, splitting and first derivatives."""
