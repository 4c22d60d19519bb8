"""What a Python user calls: read, fit, load, and the Model that they give."""

from nonholo.api.model import Model, load

__all__ = ["Model", "load"]
