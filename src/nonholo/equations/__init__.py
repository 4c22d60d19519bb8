"""Symbolic equations of motion: the type, and their parsing, printing and evaluation."""
