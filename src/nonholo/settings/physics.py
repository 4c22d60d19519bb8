"""The keys of `system.physics`, which are the arguments of `nonholo.Physics`."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from nonholo.errors import InputError, offer
from nonholo.settings.section import Name, Names, Section, either, explain

LARGEST_FILE = 2_000_000  # bytes


def _open(value: Any) -> Any:
    return None if value in ("None", "none", "inf", "-inf", math.inf, -math.inf) else value


def _no_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Number = Annotated[float, BeforeValidator(_no_truth_value)]
Empty = BeforeValidator(lambda value: {} if value is None else value)
Limit = Annotated[Number | None, BeforeValidator(_open)]
Bounds = Annotated[tuple[Limit, Limit], either("a lower and an upper bound, as in [0, null]")]


class PhysicsSettings(Section):
    lagrangian: Name | None = None
    constraints: Names | None = None
    forces: Annotated[dict[Name, Name], Empty] = Field(default_factory=dict)
    known: Annotated[dict[str, Number], Empty] = Field(default_factory=dict)
    guess: Annotated[dict[str, Number], Empty] = Field(default_factory=dict)
    bounds: Annotated[dict[str, Bounds], Empty] = Field(default_factory=dict)
    rest: Annotated[
        Literal["none", "formula", "network"], BeforeValidator(lambda value: value or "none")
    ] = "none"
    hidden: Annotated[dict[Name, Literal["angle", "length"]], Empty] = Field(default_factory=dict)
    states: Annotated[dict[Name, Name], Empty] = Field(default_factory=dict)
    sensors: Annotated[dict[Name, Name], Empty] = Field(default_factory=dict)
    rigid_body: Literal["rolling", "pivoted", "free", "auto"] | None = None
    gravity: Annotated[tuple[Number, Number, Number] | None, either("three numbers")] = None

    @property
    def is_machine(self) -> bool:
        """Whether a component writes L and the constraints."""
        return self.rigid_body is not None

    @property
    def states_the_dynamics(self) -> bool:
        """Whether no Lagrangian has to be found."""
        return self.lagrangian is not None or bool(self.states) or self.is_machine

    @model_validator(mode="after")
    def _values_fit_their_bounds(self) -> Self:
        for name, (low, high) in self.bounds.items():
            low, high = -math.inf if low is None else low, math.inf if high is None else high
            if low >= high:
                raise ValueError(
                    f"the bounds of {name} are {low:g} and {high:g}: expected the lower first. "
                    "A fixed value belongs in known"
                )
            if not low <= (value := (self.guess | self.known).get(name, low)) <= high:
                raise ValueError(f"{name}={value:g} is outside its bounds, {low:g} to {high:g}")
        return self

    @classmethod
    def of(cls, values: dict[str, Any], label: str = "physics") -> Self:
        for key in sorted(map(str, values.keys() - cls.model_fields.keys())):
            raise InputError(f"{label} has the unknown key '{key}'. {offer(key, cls.model_fields)}")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            hint = " Write values as in {m: 9.81}, with a space and a point." * (label != "Physics")
            raise InputError(f"{label}: {explain(error)}{hint}") from None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.expanduser().open("rb") as file:
                if len(data := file.read(LARGEST_FILE + 1)) > LARGEST_FILE:
                    raise yaml.YAMLError(f"it has over {LARGEST_FILE:,} bytes")
                if any(isinstance(x, yaml.AliasToken) for x in yaml.scan(data)):
                    raise yaml.YAMLError("a value begins with *")
                file.seek(0)
                values = OmegaConf.to_container(OmegaConf.load(file))
        except (OSError, yaml.YAMLError, OmegaConfBaseException, RecursionError) as error:
            raise InputError(
                f"Cannot read the physics in {path}: {' '.join(str(error).split())}. Expected YAML "
                'in UTF-8, with each formula in quotes, as in x: "- c*x_dot".'
            ) from None
        if not isinstance(values, dict) or not values:
            raise InputError(f"{path} states nothing: expected keys such as lagrangian and forces.")
        return cls.of({str(key): value for key, value in values.items()}, str(path))
