"""What the estimator knows beside the equations: the noise model, and how sure it is."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self


@dataclass(frozen=True)
class PathNoise:
    """The knot spacing, and the slips' and the defect's levels, in `speed` and `scale`."""

    spacing: float
    speed: list[float]
    scale: list[float]
    levels: list[float]


@dataclass(frozen=True)
class Estimate:
    """`noise` is each position's, and `unexplained` a share of the acceleration.

    A network has only the noise. `path_noise` is None for single states, whose `unexplained`
    includes their noise. `choice` says why model=auto took this family.
    """

    noise: list[float]
    covariance: list[list[float]]
    determined: list[bool]
    unexplained: float | None = None
    path_noise: PathNoise | None = None
    choice: str = ""
    cut_short: bool = False  # by the time limit

    def plain(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        return replace(
            cls(**values), path_noise=values["path_noise"] and PathNoise(**values["path_noise"])
        )
