"""The interface of all dynamics, and the equations of motion in batched torch."""
