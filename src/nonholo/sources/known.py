"""The data and the choices of a run on a known system."""

from torch import Tensor

from nonholo.analysis.reference import Reference
from nonholo.data.samples import Layout
from nonholo.data.sampling import draw_points, draw_set, observe
from nonholo.data.streams import Stream
from nonholo.errors import InputError
from nonholo.mechanics.lagrangian import LagrangianDynamics
from nonholo.settings import Settings, SystemSettings
from nonholo.systems import KnownSystem
from nonholo.systems.loading import build_system
from nonholo.training.data_module import SamplesDataModule
from nonholo.training.memory import require_memory


def layout_of(system: KnownSystem) -> Layout:
    """All that a model is told about its system."""
    names = tuple(system.coordinates), tuple(system.angles)
    return Layout(*names, system.n_constraints, tuple(system.inputs))


class SystemSource:
    smoothed = False

    def __init__(self, settings: Settings, own: SystemSettings) -> None:
        system = self._system = build_system(own)
        self.system: KnownSystem | None = system
        self.settings, self.layout = settings.with_family(system.form), layout_of(system)
        counts = own.samples
        require_memory(
            self.settings, len(system.coordinates), counts.train + counts.validation + counts.test
        )
        points = draw_points(system, 64, Stream.TRAIN.generator(settings.seed))
        observe(system, points, self.settings.model.form)
        driven = isinstance(system, LagrangianDynamics) and system.applied_force(*points).any()
        if driven and self.settings.model.form == "p":
            raise InputError(
                f"system={own.name} has friction or inputs, which "
                f"model={self.settings.model.family} cannot learn. Use model=lagrangian or lnn."
            )

    def learn_guide(self) -> dict[str, Tensor]:
        return {}

    def data(self, guide: dict[str, Tensor]) -> SamplesDataModule:
        return SamplesDataModule.of_system(self._system, self.settings)

    def reference(self) -> Reference:
        validation, test = (
            draw_set(self._system, self.settings, x) for x in (Stream.VALIDATION, Stream.TEST)
        )
        return Reference.of(self._system, validation, test, self.settings.model.form)

    def understood(self) -> str:
        return ""
