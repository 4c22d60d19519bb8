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
from nonholo.settings.urdf import urdf_text

LARGEST_FILE = 2_000_000  # bytes


def _open(value: Any) -> Any:
    return None if value in ("None", "none", "inf", "-inf", math.inf, -math.inf) else value


def _no_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Number = Annotated[float, BeforeValidator(_no_truth_value)]
Empty = BeforeValidator(lambda value: {} if value is None else value)
Nothing = BeforeValidator(lambda value: [] if value is None else value)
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
    urdf: Annotated[str | None, BeforeValidator(urdf_text)] = None
    joints: Annotated[dict[Name, Name], Empty] = Field(default_factory=dict)
    locked: Annotated[dict[Name, Number], Empty] = Field(default_factory=dict)
    base: Annotated[Names, Nothing] = Field(default_factory=list)
    rolls: Annotated[Names, Nothing] = Field(default_factory=list)
    fit_links: Names | None = None

    @property
    def is_machine(self) -> bool:
        """Whether a component writes L and the constraints."""
        return self.rigid_body is not None or self.urdf is not None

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

    @model_validator(mode="after")
    def _is_one_machine(self) -> Self:
        if self.urdf and self.rigid_body:
            raise InputError("Got both urdf and rigid_body. Leave out either.")
        for key in ("joints", "locked", "base", "rolls", "fit_links"):
            if getattr(self, key) and not self.urdf:
                raise InputError(f"{key} belongs to a robot, but there is no urdf. Give its file.")
        if len(self.base) not in (0, 3, 7):
            raise InputError(
                f"base has {len(self.base)} names: expected x, y and a heading, or x, y, z and a "
                "quaternion's x, y, z and w."
            )
        if self.rolls and not self.base:
            raise InputError(
                "rolls needs a root that moves. Name its pose with base=[x, y, heading]."
            )
        if self.rigid_body and self.gravity is not None and not any(self.gravity):
            raise InputError(
                "gravity is zero, but a rigid body needs its vertical. Give a direction."
            )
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
        if isinstance(name := values.get("urdf"), str) and "<" not in name:
            beside = path.expanduser().parent / Path(name).expanduser()
            values["urdf"] = str(beside) if beside.exists() else name
        return cls.of({str(key): value for key, value in values.items()}, str(path))
