"""Learn the energy, constraints and constraint forces of a mechanical system from data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nonholo.errors import CheckpointError, InputError, NonholoError, SingularMassWarning

if TYPE_CHECKING:
    from nonholo.api.fitting import fit, read
    from nonholo.api.forecasting import Forecast
    from nonholo.api.loading import load
    from nonholo.api.mechanism import Mechanism
    from nonholo.api.model import Model
    from nonholo.api.physics import Physics
    from nonholo.data.recording import Recording
    from nonholo.simulation.trajectory import Trajectory
    from nonholo.systems import LagrangianSystem, System, matrix, vector

__all__ = [
    "CheckpointError",
    "Forecast",
    "InputError",
    "LagrangianSystem",
    "Mechanism",
    "Model",
    "NonholoError",
    "Physics",
    "Recording",
    "SingularMassWarning",
    "System",
    "Trajectory",
    "fit",
    "load",
    "matrix",
    "read",
    "vector",
]
_LAZY = {
    "api.model": ["Model"],
    "api.loading": ["load"],
    "simulation.trajectory": ["Trajectory"],
    "api.fitting": ["fit", "read"],
    "api.forecasting": ["Forecast"],
    "data.recording": ["Recording"],
    "api.mechanism": ["Mechanism"],
    "api.physics": ["Physics"],
    "systems": ["LagrangianSystem", "System", "matrix", "vector"],
}


def __getattr__(name: str) -> Any:
    """Imports wait until here, so that a command can refuse bad settings before torch loads."""
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(f"nonholo.{module}"), name)
    raise AttributeError(f"module 'nonholo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
