"""What the schemas share: kinds of value, and one clear line for each wrong one."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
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


def either(expected: str) -> WrapValidator:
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


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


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
        if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
            lines.append(str(cause))
        elif problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            lines.append(f"{key} is not a setting. Remove it, or check its spelling.")
        elif problem["type"].startswith("missing"):
            lines.append(f"{key} is missing. Give it a value.")
        elif isinstance(problem["input"], Mapping):
            lines.append(f"{key}: {expected}." if key else f"{expected}.")
        else:
            lines.append(f"{key}={problem['input']!r} is not valid: {expected}.")
    return "\n".join(lines)
