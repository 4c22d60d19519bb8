"""Vectors and matrices in space, whose entries are expressions or numbers."""

from collections.abc import Sequence

from nonholo.equations.expressions import Expression, Operand, add, apply, multiply, shorthand

Vector = Sequence[Operand]
Matrix = Sequence[Vector]  # its rows
AXES = "xyz"


def dot(first: Vector, second: Vector) -> Expression:
    return add(*(multiply(a, b) for a, b in zip(first, second, strict=True)))


def cross(first: Vector, second: Vector) -> list[Expression]:
    pairs = (1, 2), (2, 0), (0, 1)
    return [multiply(first[i], second[j]) - multiply(first[j], second[i]) for i, j in pairs]


def summed(*vectors: Vector) -> list[Expression]:
    return [add(*entries) for entries in zip(*vectors, strict=True)]


def scaled(factor: Operand, vector: Vector) -> list[Expression]:
    return [multiply(factor, x) for x in vector]


def times(matrix: Matrix, vector: Vector) -> list[Expression]:
    return [dot(row, vector) for row in matrix]


def transposed(matrix: Matrix) -> Matrix:
    return [*zip(*matrix, strict=True)]


def length(vector: Vector, least: float = 0.0) -> Expression:
    """With a `least` length, it has a slope at zero too."""
    return apply("sqrt", add(*(add(x) ** 2 for x in vector), least**2))


def named(label: str, vector: Vector) -> list[Expression]:
    return [shorthand(f"{label}_{axis}", x) for axis, x in zip(AXES, vector, strict=True)]


def rotation(quaternion: Vector) -> Matrix:
    """Of x, y, z and w. The quaternion's length has no effect."""
    *vector, w = quaternion
    twice = 2 * dot(quaternion, quaternion) ** -1
    columns = []
    for unit in ((1, 0, 0), (0, 1, 0), (0, 0, 1)):
        across = cross(vector, unit)
        columns.append(
            summed(unit, scaled(twice, summed(scaled(w, across), cross(vector, across))))
        )
    return transposed(columns)
