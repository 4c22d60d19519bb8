"""Figures, pages and the terminal: how the numbers look."""
