"""The shapes that may roll on a floor.

A convex shape is its support function h: the height of its centre, for each direction n of the
floor's normal. It touches the floor at −∇h from that centre.
"""

from collections.abc import Sequence

from nonholo.equations.expressions import Expression, Operand, add
from nonholo.equations.vectors import Matrix, Vector, length, scaled, summed, times, transposed

# The sizes of each, and how many angles turn it. A torus's radius is that of its tube's middle.
SHAPES = {
    "ball": (("radius",), 0),
    "disk": (("radius",), 2),
    "torus": (("radius", "tube_radius"), 2),
    "ellipsoid": (("semi_axis_1", "semi_axis_2", "semi_axis_3"), 3),
}


def semi_axes(shape: str, sizes: Sequence[Operand]) -> tuple[Sequence[Operand], Operand]:
    """Each shape is an ellipsoid with these semi-axes, wrapped in a layer of this thickness."""
    if shape == "ellipsoid":
        return sizes, 0.0
    return (
        ((0.0,) * 3, sizes[0]) if shape == "ball" else ((sizes[0], sizes[0], 0.0), add(*sizes[1:]))
    )


def reach(shape: str, sizes: Sequence[Operand], axes: Matrix, normal: Vector) -> list[Expression]:
    """∇h. The columns of `axes` are the shape's own, of which a disk's third is its axle."""
    core, layer = semi_axes(shape, sizes)
    if shape == "ball":
        return scaled(layer, normal)
    stretched = [x * size for x, size in zip(times(transposed(axes), normal), core, strict=True)]
    own = [x * size for x, size in zip(stretched, core, strict=True)]
    return summed(scaled(length(stretched) ** -1, times(axes, own)), scaled(layer, normal))
