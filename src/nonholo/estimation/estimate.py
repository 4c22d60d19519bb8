"""What the estimator knows beside the equations: the noise model, and how sure it is."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

MISSED = 1.5  # times a sensor's own noise, beyond which a model misses some of what it reads
LEVELS = (0.5, 0.8, 0.9, 0.95)  # of a calibration's quantiles


@dataclass(frozen=True)
class PathNoise:
    """The knot spacing, and the `looseness` of the slips and the defect, in `speed` and `scale`.

    Each channel was averaged over `bins` of so many seconds. There its noise has a `memory`, and
    the `deviations` of white noise in samples that are `step` apart. `input_noise` is as in
    `Measurements`.
    """

    spacing: float
    speed: list[float]
    scale: list[float]
    looseness: list[float]
    bins: float = 0.0
    step: float = 0.0
    deviations: list[float] = field(default_factory=list)
    memory: list[float] = field(default_factory=list)
    input_noise: list[float] = field(default_factory=list)
    sensor_noise: list[float] = field(default_factory=list)  # with what the model misses
    own_sensor_noise: list[float] = field(default_factory=list)  # as a smoothing shows it
    sensor_memory: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Parameters:
    """The unknowns of stated physics, by name.

    Of undetermined ones, the data fix these `combinations`: each a text, a value and an error. The
    sign of an `even` one has no effect, and `rivals` are the values of a second solution. The
    data show too little of the terms that the `unseen` ones are in. The sign of a `mirrored` one
    changes with the way in which a hidden coordinate is counted.
    """

    values: dict[str, float]
    combinations: list[tuple[str, float, float]]
    at_bounds: list[str]
    even: list[str]
    rivals: dict[str, float]
    unseen: list[str]
    mirrored: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Absent:
    """What the data say of terms that a formula lacks.

    With any of the `rivals`, it would fit as well and differ elsewhere. They are `of_inputs` if
    other inputs would show that. `friction` and `inputs` are the largest shares of the acceleration
    that absent terms of each may have.
    """

    rivals: list[str]
    of_inputs: bool
    friction: float | None
    inputs: list[float | None]


@dataclass(frozen=True)
class Calibration:
    """At each horizon, quantiles of forecasts' misses over the deviation that was expected."""

    horizons: list[float]
    quantiles: list[list[float]]


@dataclass(frozen=True)
class VehicleEstimate:
    """The `textbook` recipe of this `kind` is its baseline.

    `responses` has, for each input, the goal that it moves most, its total response time and that
    one's error. `slip_limit` and `extremes` are each a speed and a
    side acceleration. `stray_slip` is the unmodelled side velocity over the speed.
    """

    kind: str
    textbook: dict[str, Any]
    responses: list[list[float]]
    slip_limit: list[float]
    extremes: list[float]
    stray_slip: float
    textbook_looseness: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Estimate:
    """`noise` is each position's, and `unexplained` a share of the acceleration.

    `covariance` and `determined` are of the listed coefficients. `root` has the key of every
    uncertain parameter with its row of R, where R Rᵀ is their covariance. `widening` is set where
    correlated residuals have widened the errors. `disturbances` are the spans that were left out.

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
    parameters: Parameters | None = None
    root: list[tuple[list[Any], list[float]]] = field(default_factory=list)
    widening: float | None = None
    calibration: Calibration | None = None
    disturbances: list[list[float]] = field(default_factory=list)
    vehicle: VehicleEstimate | None = None
    absent: Absent | None = None
    predictable: bool | None = None  # whether what stays unexplained follows from the state
    derived: dict[str, float] = field(default_factory=dict)  # the last of the listed coefficients

    @property
    def is_complete(self) -> bool:
        """Whether the formula leaves only noise, and no other one does."""
        rivals = (x and x.rivals for x in (self.absent, self.parameters))
        known = self.path_noise
        sensors = zip(known.sensor_noise, known.own_sensor_noise, strict=True) if known else ()
        missed = any(miss > MISSED * own for miss, own in sensors)
        return self.unexplained == 0 and not (any(rivals) or missed or self.cut_short)

    def of_textbook(self) -> Self:
        """For a vehicle's baseline, which has a noise model but no errors."""
        known, looseness = self.path_noise, self.vehicle and self.vehicle.textbook_looseness
        if known and looseness:
            known = replace(known, looseness=looseness)
        return replace(self, root=[], path_noise=known)

    def plain(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        kinds = {"path_noise": PathNoise, "parameters": Parameters, "calibration": Calibration}
        kinds |= {"vehicle": VehicleEstimate, "absent": Absent}
        return cls(
            **values | {key: kind(**values[key]) for key, kind in kinds.items() if values.get(key)}
        )
