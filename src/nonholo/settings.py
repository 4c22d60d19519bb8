"""The type and range of every setting. The default values are in `conf/` alone."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from nonholo.errors import InputError


def _seconds(value: Any) -> Any:
    """Accept [DD:]HH:MM:SS and {minutes: 2}, as Lightning does, beside plain seconds."""
    units = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400}
    if isinstance(value, Mapping) and set(value) <= set(units):
        if not all(isinstance(amount, int | float) for amount in value.values()):
            raise ValueError("expected a number for each unit")
        return sum(units[unit] * amount for unit, amount in value.items())
    if isinstance(value, str):
        if not re.fullmatch(r"\d+(:\d+){1,3}", value):
            raise ValueError("expected seconds, MM:SS, HH:MM:SS or DD:HH:MM:SS")
        parts = reversed(value.split(":"))
        return sum(int(part) * size for part, size in zip(parts, units.values(), strict=False))
    return value


def _either(expected: str) -> WrapValidator:
    """One message for a union, in place of one for each of its members."""

    def check(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"expected {expected}") from None

    return WrapValidator(check)


Count = Annotated[int, Field(ge=1, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
NonNegative = Annotated[float, Field(ge=0, strict=True)]
Fraction = Annotated[float, Field(ge=0, lt=1, strict=True)]
Duration = Annotated[Positive, BeforeValidator(_seconds)]
# A command line reads the name 1 as a number, and one name need not be in a list.
Name = Annotated[str, BeforeValidator(lambda x: str(x) if type(x) in (int, float) else x)]
Names = Annotated[list[Name], BeforeValidator(lambda x: [x] if isinstance(x, str | int) else x)]
Activation = Literal["silu", "tanh", "gelu", "softplus", "sin"]
LAGRANGIAN_FAMILIES = ["lagrangian", "lnn"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ConstantSchedule(Section):
    name: Literal["constant"]
    warmup: Annotated[int, Field(ge=0)]


class StepSchedule(Section):
    name: Literal["step"]
    warmup: Annotated[int, Field(ge=0)]
    milestones: list[Positive]
    factors: list[Positive]

    @model_validator(mode="after")
    def _one_factor_for_each_milestone(self) -> Self:
        if len(self.milestones) != len(self.factors):
            raise ValueError("expected one factor for each milestone")
        return self


class DecaySchedule(Section):
    name: Literal["cosine", "tuned"]
    warmup: Annotated[int, Field(ge=0)]
    floor: Fraction


class PlateauSchedule(Section):
    name: Literal["plateau"]
    warmup: Annotated[int, Field(ge=0)]
    factor: Annotated[Fraction, Field(gt=0)]
    patience: Annotated[int, Field(ge=0)]
    floor: Fraction


ScheduleSettings = Annotated[
    ConstantSchedule | StepSchedule | DecaySchedule | PlateauSchedule, Field(discriminator="name")
]


class NetworkSettings(Section):
    width: Annotated[Count, Field(le=4096)]
    depth: Annotated[Count, Field(le=16)]
    activation: Activation
    lr: Positive | None
    scheduler: ScheduleSettings | None = None


class ModelSettings(Section):
    family: Literal["auto", "three_network", "mechanical", "lagrangian", "lnn"]
    steps: Count
    scaled: bool
    shortcuts: bool
    affine: bool
    symmetries: bool
    friction: Annotated[bool | Literal["auto"], _either("true, false or auto")]
    energy: NetworkSettings
    rows: NetworkSettings
    multipliers: NetworkSettings | None = None

    @property
    def form(self) -> Literal["p", "qdot"]:
        """What the model reads beside q."""
        return "qdot" if self.family in LAGRANGIAN_FAMILIES else "p"

    @model_validator(mode="after")
    def _has_its_networks(self) -> Self:
        if self.family in ("auto", "three_network") and self.multipliers is None:
            raise ValueError("the three-network model needs its own keys: use model=three_network")
        return self


class LossSettings(Section):
    name: Literal["tuned", "published", "derivative", "next_step"]
    velocity_weight: NonNegative
    force_weight: NonNegative
    constraint_weight: NonNegative
    step: Positive | None = None

    @model_validator(mode="after")
    def _next_step_has_its_length(self) -> Self:
        if (self.name == "next_step") != (self.step is not None):
            raise ValueError("step is needed by loss=next_step, and by it alone")
        return self


class OptimizerSettings(Section):
    name: Literal["soap", "adam"]
    lr: Positive
    betas: tuple[Fraction, Fraction]
    refresh_every: Count | None = None

    @model_validator(mode="after")
    def _soap_has_its_interval(self) -> Self:
        if (self.name == "soap") != (self.refresh_every is not None):
            raise ValueError("refresh_every is needed by soap, and by soap alone")
        return self


class NoiseSettings(Section):
    sigma: Fraction
    copies: Annotated[Count, Field(le=1000)]


class SampleCounts(Section):
    train: Annotated[int, Field(ge=16)]
    validation: Annotated[int, Field(ge=2)]
    test: Annotated[int, Field(ge=2)]


class SystemSettings(Section):
    """Keys beyond these are the arguments of the system's class."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    name: str
    target: str = Field(alias="_target_")
    file: str | None = None
    file_sha256: str | None = None
    samples: SampleCounts


class ReadSettings(Section):
    coordinates: Names | None
    angles: Names
    inputs: Names
    rate: Positive | None
    time: Name | None
    run: Name | None
    columns: Names | None
    units: Annotated[dict[Name, str], BeforeValidator(lambda value: value or {})]
    decimal: Literal[".", ","] | None
    sheet: Name | None


class RecordingSettings(ReadSettings):
    name: Literal["recording"]
    path: Names | None
    file_sha256: str | None = None
    constraints: Annotated[
        Annotated[int, Field(ge=0, strict=True)] | Literal["auto"], _either("a count or auto")
    ]
    resmooth: bool
    mass: Annotated[
        float | list[float] | list[list[float]] | None, _either("numbers, or rows of them")
    ]


def _kind_of_system(values: Any) -> str:
    name = values.get("name") if isinstance(values, Mapping) else getattr(values, "name", None)
    return "recording" if name == "recording" else "known"


class TrainerSettings(Section):
    max_steps: Annotated[
        Count | Literal["auto"] | None, _either("a positive integer, auto or null")
    ]
    max_time: Duration | None
    batch_size: Count
    validate_every: Count
    precision: Literal[32, 64]
    accelerator: Literal["auto", "cpu", "gpu"]
    devices: Count
    num_nodes: Count
    threads: Count | None

    @model_validator(mode="after")
    def _has_a_budget(self) -> Self:
        if self.max_steps is None and self.max_time is None:
            raise ValueError("expected max_steps, max_time or both")
        return self

    @property
    def world_size(self) -> int:
        return self.devices * self.num_nodes


class CallbackSettings(Section):
    checkpoint_seconds: Positive
    deviations: bool
    progress_bar: bool


class Settings(Section):
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)]
    conclusions: bool
    system: Annotated[
        Annotated[SystemSettings, Tag("known")] | Annotated[RecordingSettings, Tag("recording")],
        Discriminator(_kind_of_system),
    ]
    noise: NoiseSettings
    model: ModelSettings
    loss: LossSettings
    optimizer: OptimizerSettings
    scheduler: ScheduleSettings
    trainer: TrainerSettings
    callbacks: CallbackSettings

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        family, loss = self.model.family, self.loss.name
        fitting = LAGRANGIAN_FAMILIES
        if loss in ("tuned", "published"):
            fitting = [family if loss == "tuned" else "three_network"]
        if family not in (*fitting, "auto"):
            raise ValueError(
                f"loss={loss} does not fit model={family}. "
                f"Use loss=tuned, or model={' or '.join(fitting)}"
            )
        if self.model.friction is True and self.model.form == "p" and family != "auto":
            raise ValueError(f"model={family} cannot learn friction. Use model=lagrangian or lnn")
        counts = [self.trainer.batch_size]
        if isinstance(self.system, SystemSettings):
            counts += [self.system.samples.train, self.system.samples.validation]
        elif self.noise.sigma or loss == "next_step":
            raise ValueError("noise=on and loss=next_step are for known systems. Leave them out")
        if self.trainer.world_size > min(counts):
            raise ValueError(
                f"{self.trainer.world_size} devices cannot share {min(counts)} samples. Use fewer "
                "devices, or raise trainer.batch_size and system.samples"
            )
        return self

    @property
    def step_budget(self) -> int | None:
        return self.model.steps if self.trainer.max_steps == "auto" else self.trainer.max_steps

    def with_family(self, form: Literal["p", "qdot"]) -> "Settings":
        """With the model's auto values resolved, for data of this form."""
        values, recorded = self.plain(), isinstance(self.system, RecordingSettings)
        model = values["model"]
        if model["family"] == "auto":
            lagrangian = form == "qdot" or model["friction"] is True
            lagrangian |= self.loss.name in ("derivative", "next_step")
            hamiltonian = (
                "mechanical" if recorded and self.loss.name == "tuned" else "three_network"
            )
            model["family"] = "lagrangian" if lagrangian else hamiltonian
        if model["friction"] == "auto" and not (
            recorded and model["family"] in LAGRANGIAN_FAMILIES
        ):
            model["friction"] = False
        return parse(Settings, values)

    def as_yaml(self) -> str:
        return yaml.safe_dump(self.plain(), sort_keys=False, allow_unicode=True)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


SectionT = TypeVar("SectionT", bound=BaseModel)


def parse(section: type[SectionT], values: Any) -> SectionT:
    try:
        return section.model_validate(values)
    except ValidationError as error:
        raise InputError(explain(error)) from None


def explain(error: ValidationError, prefix: str = "") -> str:
    """One line for each wrong setting: its key, what came and what was expected."""
    lines = []
    for problem in error.errors():
        path = [str(part) for part in problem["loc"]]
        for union in {"scheduler", "system"}.intersection(path[:-1]):
            del path[path.index(union) + 1]  # its tag is not part of the key
        key = prefix + ".".join(path)
        expected = problem["msg"].replace("Input should be", "expected")
        expected = expected.removeprefix("Value error, ")
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            lines.append(f"{key} is not a setting. Remove it, or check its spelling.")
        elif problem["type"].startswith("missing"):
            lines.append(f"{key} is missing. Give it a value.")
        elif isinstance(problem["input"], Mapping):
            lines.append(f"{key}: {expected}." if key else f"{expected}.")
        else:
            lines.append(f"{key}={problem['input']!r} is not valid: {expected}.")
    return "\n".join(lines)
