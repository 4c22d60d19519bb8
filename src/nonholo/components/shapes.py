"""The shapes that may roll on a floor.

A convex shape is its support function h: the height of its centre, for each direction n of the
floor's normal. It touches the floor at −∇h from that centre. Here h = |S n| + a layer's thickness,
so each shape is a sphere that the matrix S stretches, with that layer around it.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement

from nonholo.equations.expressions import Expression, Key
from nonholo.equations.vectors import Matrix, Vector, length, rotation, scaled, summed, times

PAIRS = [*combinations_with_replacement(range(3), 2)]
_AXLE: list[Key] = [("shape turn", 0), ("shape turn", 1)]
# The parameters of each. A torus's radius is that of its tube's middle.
SHAPES: dict[str, list[Key]] = {
    "ball": [("size", "radius")],
    "disk": [("size", "radius"), *_AXLE],
    "torus": [("size", "radius"), ("size", "tube_radius"), *_AXLE],
    "ellipsoid": [("stretch", *pair) for pair in PAIRS],
}
Value = Callable[..., Expression]  # of the parameter with this key


def axle(value: Value) -> Vector:
    """Of a disk or a torus."""
    return [row[2] for row in rotation([*(value(*key) for key in _AXLE), 0.0, 1.0])]


def stretch(shape: str, value: Value) -> Matrix:
    """S, which is symmetric."""
    if shape in ("ball", "ellipsoid"):
        return [[value("stretch", *sorted((i, j))) for j in range(3)] for i in range(3)]
    radius, along = value("size", "radius"), axle(value)
    return [
        summed(scaled(-radius * along[i], along), [radius * (i == j) for j in range(3)])
        for i in range(3)
    ]


def reach(shape: str, value: Value, normal: Vector) -> list[Expression]:
    """∇h"""
    if shape == "ball":
        return scaled(value("size", "radius"), normal)
    stretched = times(matrix := stretch(shape, value), normal)
    return summed(
        scaled(length(stretched) ** -1, times(matrix, stretched)),
        scaled(value("size", "tube_radius"), normal),
    )
