"""Systems whose mechanics are known: they supply the samples, and the truth to score against."""

from nonholo.systems.system import KnownSystem, LagrangianSystem, System, matrix, vector

__all__ = ["KnownSystem", "LagrangianSystem", "System", "matrix", "vector"]
