"""Learn the energy, constraints and constraint forces of a mechanical system from data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nonholo.errors import CheckpointError, InputError, NonholoError

if TYPE_CHECKING:
    from nonholo.api import Mechanism, Model, load
    from nonholo.mechanics.simulation import Trajectory
    from nonholo.systems import System, matrix, vector

__all__ = [
    "CheckpointError",
    "InputError",
    "Mechanism",
    "Model",
    "NonholoError",
    "System",
    "Trajectory",
    "load",
    "matrix",
    "vector",
]


def __getattr__(name: str) -> Any:
    """Imports wait until here, so that a command can refuse bad settings before torch loads."""
    if name not in __all__:
        raise AttributeError(f"module 'nonholo' has no attribute {name!r}")
    module = "systems" if name in ("System", "matrix", "vector") else "api"
    return getattr(import_module(f"nonholo.{module}"), name)


def __dir__() -> list[str]:
    return __all__
