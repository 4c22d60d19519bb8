"""The keys of `system`: a known system, or a recording."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from nonholo.settings.physics import PhysicsSettings
from nonholo.settings.section import Name, Names, Positive, Section, either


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


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError("expected an encoding such as utf-8, utf-16 or cp1252") from None
    return name


class Markers(Section):
    front: Name
    back: Name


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
    sensors: Annotated[
        dict[Name, Name] | Names | None, either("a list of columns, or a formula for each column")
    ] = None
    input_path: Names | None = None
    encoding: Annotated[Name, AfterValidator(_encoding)] | None = None
    body: Name | None = None
    up: Literal["x", "y", "z", "-x", "-y", "-z"] | None = None
    topic: Name | None = None
    markers: Annotated[
        Markers | Annotated[list[Name], Field(min_length=3)] | None,
        either("a front and a back, or a list of three or more"),
    ] = None
    likelihood: Annotated[float, Field(ge=0, le=1)] | None = None
    roles: dict[Name, Literal["coordinate", "rate", "ignored"]] | None = None
    side_by_side: bool | None = None
    matrix: Literal["rows", "columns"] | None = None
    flips: Literal["first", "most", "keep"] | None = None

    @property
    def sensor_names(self) -> list[str]:
        return list(self.sensors or [])

    @property
    def marker_names(self) -> list[str]:
        markers = self.markers or []
        return markers if isinstance(markers, list) else [markers.front, markers.back]

    @property
    def named(self) -> list[str]:
        """All the columns that have been given a part in the motion."""
        return [*(self.coordinates or []), *self.angles, *self.inputs, *self.sensor_names]

    @property
    def names_coordinates(self) -> bool:
        """Beside sensors, an empty list says that there are none."""
        return bool(self.coordinates) or (self.coordinates == [] and bool(self.sensors))


def _physics(value: Any) -> Any:
    """A file is read at once, so that a run holds what it said."""
    if isinstance(value, str | os.PathLike):
        return PhysicsSettings.read(Path(value))
    return PhysicsSettings.of(value) if isinstance(value, dict) else value


class RecordingSettings(ReadSettings):
    name: Literal["recording"]
    path: Names | None
    file_sha256: str | None = None
    constraints: Annotated[
        Annotated[int, Field(ge=0, strict=True)] | Literal["auto"],
        either("a count or auto. Formulas belong in physics"),
    ]
    resmooth: bool
    physics: Annotated[PhysicsSettings | None, BeforeValidator(_physics)] = None
    mass: Annotated[
        float | list[float] | list[list[float]] | None, either("numbers, or rows of them")
    ]
