"""From drives to a vehicle: the textbook's model, tyres, disturbances, and more terms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from nonholo.components.recipe import Recipe
from nonholo.components.vehicle import Vehicle
from nonholo.data.cutting import Span
from nonholo.discovery.moves import improved
from nonholo.discovery.term_moves import other_terms
from nonholo.discovery.vehicles.drives import FEWEST_WINDOWS, FIRST_STEPS, Drives
from nonholo.discovery.vehicles.moves import VehicleMoves, main_effects
from nonholo.discovery.vehicles.terms import VehicleTerms
from nonholo.equations.expressions import Key
from nonholo.errors import InputError
from nonholo.estimation.shooting import Shooting
from nonholo.estimation.solver import Solver
from nonholo.watch import doing, has_time

FIRST_WINDOWS, SEARCH_WINDOWS = 150, 320
WITHIN_REACH = 500.0  # in the score: what further terms may still make up for


class FoundVehicle(NamedTuple):
    """Beside it, the `textbook` model of this `kind`. The `absent` terms were offered in vain."""

    fit: Shooting
    textbook: Recipe
    kind: str
    disturbances: list[Span]
    absent: list[Key]


def find_vehicle(drives: Drives) -> FoundVehicle:
    vehicle = drives.start.component(Vehicle) if drives.start else None
    assert drives.start is not None and vehicle is not None
    if not drives.are_long_enough:
        raise InputError(
            "The recording is too short for model=vehicle: expected driving with many changes of "
            "the commands, in unbroken stretches of several. Record for longer."
        )
    doing("Fitting a vehicle")
    terms = VehicleTerms(vehicle, drives.start.names)
    kind, textbook = _textbook(drives, drives.start, terms)
    effects, signed = main_effects(textbook.recipe, terms)
    terms = VehicleTerms(vehicle, terms.names, effects)
    solver = Solver(terms)
    moves = VehicleMoves(terms, solver, drives.commands_in_motion, FIRST_STEPS)
    fits, windows, spans = [textbook.moved(signed)], drives.windows, list[Span]()
    if has_time():
        gain = solver.gain(fits[0], on_tyres := moves.on_tyres(fits[0]))
        if gain > -WITHIN_REACH:
            fits.insert(0 if gain > 0 else 1, on_tyres)
    for look in range(2):  # a better model tells a milder disturbance, and clears a false one
        if not has_time():
            break
        before, spans = spans, drives.disturbances(fits[0].recipe)
        if spans != before and len(calm := drives.outside(spans)) >= FEWEST_WINDOWS:
            windows, few = calm, calm.thinned(SEARCH_WINDOWS)
            fits = [solver.converged(x.on(few), 3, pruning=False) for x in fits]
        if not look or spans != before:
            fits = [improved(x, moves.refinements(), solver) for x in fits]
            fits = [max(fits, key=lambda x: solver.gain(fits[0], x))]
    fit = (
        solver.converged(fits[0].on(drives.finer(windows)), 6, enough=1.0)
        if has_time()
        else fits[0]
    )
    if has_time():
        textbook = solver.converged(textbook.on(windows), 2, pruning=False)
    absent = [key for key in terms.offered(fit.recipe) if key not in fit.recipe.values]
    return FoundVehicle(fit, textbook.recipe, kind, spans, absent)


def _textbook(drives: Drives, start: Recipe, terms: VehicleTerms) -> tuple[str, Shooting]:
    """The best of the unicycle and the bicycles, with its own delays and lags."""
    few, solver, fits = drives.windows.thinned(FIRST_WINDOWS), Solver(terms), dict[str, Shooting]()
    short, plane = few.shortened(FIRST_STEPS), terms.vehicle.pose[:2]
    for name, keys in terms.textbooks().items():
        if fits and not has_time():
            break
        fit = _linear_in(Shooting(short, start, drives.smoothed.noise, plane), keys, solver)
        if terms.rolling:
            fit = improved(fit, [other_terms(solver, lambda _: terms.rolling, 2)], solver)
        fit = solver.converged(fit, 4, pruning=False, enough=50)
        fit = _linear_in(fit.on(few), keys, solver)  # a drag may show only in longer forecasts
        fits[name] = solver.converged(fit, 6, pruning=False, enough=30)
    name = min(fits, key=lambda x: fits[x].deviance)
    best = solver.converged(
        fits[name].on(drives.windows.thinned(SEARCH_WINDOWS)), 10, pruning=False
    )
    moves = VehicleMoves(terms, solver, drives.commands_in_motion, FIRST_STEPS)
    return name.split()[0], improved(best, map(moves.brake, range(len(terms.inputs))), solver)


def _linear_in(fit: Shooting, keys: Sequence[object], solver: Solver) -> Shooting:
    """One step in new terms, while all else is held."""
    held = fit.moved(replace(fit.recipe, fixed=frozenset(fit.recipe.values.keys() - keys)))
    moved = solver.step(held, keys).without(0)
    return moved.moved(replace(moved.recipe, fixed=frozenset())) if moved.ok else fit
