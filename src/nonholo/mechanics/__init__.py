"""Equations of motion, constraint geometry and integration, in plain batched torch."""
