"""Samples of a known system to learn from, and the truth that the result is scored against."""

from dataclasses import dataclass, replace
from typing import Self

from nonholo.data.samples import Samples
from nonholo.data.sampling import draw_set, form_of_data, require_learnable, training_sets
from nonholo.data.streams import Stream
from nonholo.discovery.sources import Rates
from nonholo.evaluation.reference import Reference
from nonholo.models.layout import Layout
from nonholo.networks.learning.memory import require_memory
from nonholo.networks.starts.chaining import Chaining
from nonholo.networks.starts.polynomial_constraints import with_affordable_degree
from nonholo.settings import Settings, SystemSettings
from nonholo.stages import searching
from nonholo.stages.family_choice import with_network_family
from nonholo.stages.plan import Plan, Training
from nonholo.systems import KnownSystem
from nonholo.systems.loading import build_system


@dataclass(frozen=True)
class SystemTask:
    settings: Settings
    layout: Layout
    system: KnownSystem
    train: Samples
    validation: Samples
    reference: Reference

    @classmethod
    def of(cls, settings: Settings, described: SystemSettings) -> Self:
        system = build_system(described)
        settings = with_network_family(settings, system.form)
        layout = replace(layout_of(system), form=form_of_data(system, settings))
        require_memory(
            settings, len(system.coordinates), sum(described.samples.model_dump().values())
        )
        require_learnable(system, settings)
        scored = (draw_set(system, settings, stream) for stream in (Stream.VALIDATION, Stream.TEST))
        reference = Reference.of(system, next(scored), next(scored), layout.form)
        return cls(settings, layout, system, *training_sets(system, settings), reference)

    def planned(self) -> Plan:
        """Its networks need no search, and its formula no networks."""
        settings = self.settings
        layout = self.layout
        training = Training(self.train, self.validation)
        chaining = Chaining(settings.model, layout, self.train, self.validation)
        if settings.model.has_networks:
            chain = chaining.chain(layout.n_constraints, least_depth=2)
            return Plan(
                settings,
                chaining.layout_of(chain) if chain else layout,
                self.reference,
                training=training,
            )
        chaining.require_no_long_chain(layout.n_constraints)
        source = Rates(self.train.in_numpy(), layout.form == "p")
        search = searching.search_for(source, settings, layout, constraints=layout.n_constraints)
        formula = searching.found_by(search, settings, layout, required=True).formula
        assert formula is not None
        return Plan(formula.settings, formula.layout, self.reference, formula)


def layout_of(system: KnownSystem) -> Layout:
    """All that a model is told about its system."""
    layout = Layout(
        tuple(system.coordinates), tuple(system.angles), system.n_constraints, tuple(system.inputs)
    )
    return with_affordable_degree(replace(layout, nonlinear=system.nonlinear_constraints))
