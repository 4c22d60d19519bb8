"""Integrators, and the inputs that drive them. They serve NumPy's arrays and tensors alike."""
