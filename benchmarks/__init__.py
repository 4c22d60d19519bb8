"""Measurements of speed, memory and accuracy. Each module is one command."""
