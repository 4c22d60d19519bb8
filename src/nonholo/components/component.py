"""What every part of a model has in common: it writes its share of the equations."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from nonholo.equations.equations import Speeds
from nonholo.equations.expressions import Expression, Key
from nonholo.equations.symbols import SX

Values = Mapping[Key, float]
UNBOUNDED = (-math.inf, math.inf)


class Part(NamedTuple):
    """A summand of L, of the constraint `number`, or of the force on the coordinate `number`.

    Or it is the "rate" of the first-order state in that place, or what the "sensor" `number` reads.
    Or it is the "torque" about that axis of a body, or the "thrust" along it.
    """

    target: Literal["lagrangian", "constraint", "force", "rate", "sensor", "torque", "thrust"]
    number: int
    expression: Expression


class Definition(NamedTuple):
    """An equation to print, beside the constraints, L and the forces."""

    kind: str
    left: Expression
    right: Expression


class JointPrior(NamedTuple):
    """On several keys together: its cost in χ², and half of that cost's Hessian and gradient."""

    keys: list[Key]
    cost: float
    hessian: np.ndarray
    gradient: np.ndarray


@dataclass(frozen=True)
class Names:
    """Of the coordinates, of those that are angles, of the inputs, and of the sensors.

    The measured coordinates come first, then the hidden ones, and then the first-order states.
    A pose in space has the places of its `position`, and of its `quaternion`'s x, y, z and w.
    """

    coordinates: tuple[str, ...]
    angles: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    n_hidden: int = 0
    n_states: int = 0
    sensors: tuple[str, ...] = ()
    position: tuple[int, ...] = ()
    quaternion: tuple[int, ...] = ()
    gravity: tuple[float, ...] = (0.0, 0.0, -9.81)

    @property
    def n_mechanical(self) -> int:
        """The number of coordinates that are no first-order states."""
        return len(self.coordinates) - self.n_states

    @property
    def n_measured(self) -> int:
        return self.n_mechanical - self.n_hidden

    @property
    def is_angle(self) -> list[bool]:
        return [name in self.angles for name in self.coordinates]

    def pooled(self, sizes: np.ndarray) -> np.ndarray:
        """With one RMS for the parts of a position or a quaternion, whose axes are arbitrary."""
        sizes = sizes.copy()
        for places in filter(None, map(list, (self.position, self.quaternion))):
            sizes[places] = np.sqrt(np.mean(sizes[places] ** 2))
        return sizes

    def apart(self, name: str) -> str:
        """A name for a further variable, which none of the recording's has."""
        return self.apart(f"{name}_") if name in (*self.coordinates, *self.inputs) else name

    def spellings(self) -> dict[str, str]:
        """Of each numbered variable."""
        spellings = {f"u{index}": name for index, name in enumerate(self.inputs)}
        for index, name in enumerate(self.coordinates):
            spellings |= {
                f"q{index}": name,
                f"v{index}": f"{name}_dot",
                f"a{index}": f"{name}_ddot",
                f"p{index}": f"p_{name}",
                f"Q{index}": f"Q_{name}",
            }
            if index >= self.n_mechanical:
                spellings |= {f"v{index}": name, f"a{index}": f"{name}_dot"}
        return spellings | {f"y{index}": name for index, name in enumerate(self.sensors)}


@dataclass(frozen=True)
class Component:
    """Plain, unchanging data. Its parameters are those `keys` of the model that it `owns`.

    An optional parameter that is not among the keys counts as zero.
    """

    kind: ClassVar[str]
    is_machine: ClassVar[bool] = False  # whether it writes all the mechanics, in real units

    def owns(self, key: Key) -> bool:
        return isinstance(key, tuple) and key[0] in self.parameter_kinds()

    def parameter_kinds(self) -> Iterable[str]:
        """The first entries of its keys."""
        return ()

    def parts(self, names: Names, keys: Iterable[Key]) -> Iterable[Part]:
        return ()

    def mechanics(self, names: Names, keys: Iterable[Key]) -> tuple[SX, SX] | None:
        """An L and constraints that are too long to print, in place of such `parts`."""
        return None

    def offered(self, names: Names, size: int) -> list[Key]:
        """The optional parameters that a search may add. A larger `size` has less usual ones."""
        return []

    def complexity(self, key: Any) -> float | None:
        """Of an optional parameter, as of a library's term. None for any other."""
        return None

    def derived(self, names: Names, values: Values) -> dict[str, float]:
        """Further coefficients for the table, which are functions of its parameters."""
        return {}

    def joint_priors(self, values: Values) -> Iterable[JointPrior]:
        """Each has an infinite cost where the values are impossible."""
        return ()

    def speeds(self, names: Names, keys: Iterable[Key]) -> Speeds | None:
        return None

    def definitions(self, names: Names, keys: Iterable[Key], in_full: bool) -> Iterable[Definition]:
        """`in_full` they can be evaluated; otherwise they are short, for reading."""
        return ()

    def spellings(self, names: Names) -> dict[str, str]:
        """Of the variables that it adds or renames."""
        return {}

    @property
    def longest_step(self) -> float:
        """The seconds that an explicit integrator may step and stay stable."""
        return math.inf

    def sharp(self, key: Any) -> Key:
        """The key of the same term without any smoothing of dry friction."""
        return key

    def bounds(self, key: Any) -> tuple[float, float]:
        return UNBOUNDED

    def usual_change(self, key: Any) -> float | None:
        """By how much a parameter may well differ from its first value, where that is known."""
        return None

    def label(self, key: Any, names: Names, spellings: Mapping[str, str]) -> str | None:
        """A parameter's name in the table of coefficients. None leaves it out."""
        return None

    def plain(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        return cls(**{key: as_tuples(value) for key, value in values.items()})


def as_tuples(value: Any) -> Any:
    """Stored lists become tuples again, so that components and keys can be hashed."""
    return tuple(map(as_tuples, value)) if isinstance(value, list | tuple) else value


def as_lists(value: Any) -> Any:
    return [*map(as_lists, value)] if isinstance(value, list | tuple) else value
