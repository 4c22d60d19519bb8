"""What a Python user calls: read, fit, load, and the Model that they give."""
