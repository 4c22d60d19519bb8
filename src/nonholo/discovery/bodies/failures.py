"""Where a body slips, leaves the floor, or is caught.

The smoothed pose gives suspects. Smoothing also blurs a quick motion, so a suspect is cleared if
the body that fits the rest can follow its raw measurements.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from nonholo.components.body import Body
from nonholo.components.statement import Statement
from nonholo.data.cutting import SHORTEST, Span, Stretch, cut, merged, true_slices
from nonholo.data.recording import Episode
from nonholo.discovery.bodies.geometry import slips_of
from nonholo.discovery.bodies.masses import masses_of
from nonholo.discovery.bodies.start import RoughBody, first_path_of_body, usual_size
from nonholo.discovery.sources import FEWEST_KNOTS, Paths
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.measurements import Measurements, excerpts
from nonholo.estimation.quantities import States
from nonholo.estimation.smoothing import Smoothed

UNUSUAL = 8.0  # times the usual miss
LEAST_SLIP, LEAST_FORCE = 0.03, 0.15  # of the usual speed and force: less is no disturbance
MARGIN = 3  # knots
AROUND = 25  # knots to each side of a suspect, which show where it must begin and end
FOLLOWED = 1.5  # times the noise: the RMS miss of a suspect that is cleared


class Failures(NamedTuple):
    """Some of the `spans` are those in which it `slips`, or `leaves` the floor."""

    spans: list[Span]
    slips: list[Span]
    leaves: list[Span]


def first_fit(
    motion: Sequence[Stretch], statement: Statement, test: Sequence[Span]
) -> tuple[Collocation, Failures]:
    """To excerpts of the motion without its failures, and without the `test` motion."""
    paths = Paths([x.episode for x in motion])

    def smoothed(episodes: Sequence[Episode]) -> Smoothed:
        return Smoothed.of(Measurements(episodes, paths.spacing, bins=paths.bins))

    rough = RoughBody(smoothed(paths.episodes), statement)
    found = _suspects(rough, [x.run for x in motion])
    calm = [
        x.episode
        for x in cut(motion, [*found.spans, *test], inside=False)
        if x.episode.usable >= SHORTEST
    ]
    parts = excerpts(calm or paths.episodes, FEWEST_KNOTS * 2 * paths.spacing)
    fit = RoughBody(smoothed(parts), statement).fitted()
    if not (found.spans and fit.ok and fit.measured.n):
        return fit, found
    spans, reach = [], AROUND * paths.spacing
    for run, first, last in merged(
        [Span(x.run, x.first - reach, x.last + reach) for x in found.spans]
    ):
        near = [
            x.episode
            for x in cut(motion, [Span(run, first, last)], inside=True)
            if x.episode.usable >= SHORTEST
        ]
        if not (near and _is_followed(fit, smoothed(near))):
            spans += [x for x in found.spans if x.run == run and first <= x.first <= last]
    return fit, Failures(*([x for x in each if x in spans] for each in found))


def _suspects(rough: RoughBody, runs: Sequence[int]) -> Failures:
    paths, points = (rough.path, rough.smoothed.nearly_raw()), rough.points
    slipping, leaving, forced = np.all([_gross(rough, rough.states_along(x)) for x in paths], 0)
    found = Failures([], [], [])
    for number, run in enumerate(runs):
        failing = (slipping | leaving | forced) & (points.episode == number)
        for rows in true_slices(
            maximum_filter1d(failing, 2 * MARGIN + 1) & (points.episode == number)
        ):
            found.spans.append(
                span := Span(run, float(points.t[rows][0]), float(points.t[rows][-1]))
            )
            if (slipping | leaving)[rows].any():
                (
                    found.leaves if 2 * leaving[rows].sum() > slipping[rows].sum() else found.slips
                ).append(span)
    return found


def _gross(rough: RoughBody, states: States) -> list[np.ndarray]:
    """At which of the states it slips, leaves the floor, or needs a further force."""
    geometry = rough.geometries[0 if rough.base.names.position else -1]
    slipping, leaving, forced = np.zeros((3, len(states.q)), bool)
    if geometry.m > 1:
        slips, least = slips_of(geometry, states), LEAST_SLIP * usual_size(rough.motion.velocity)
        slipping = _is_gross(np.linalg.norm(slips, axis=1), least)
        if (body := geometry.component(Body)) and body.motion == "rolling":
            leaving = _is_gross(np.abs((slips * rough.motion.up).sum(1)), least)
    if not (rough.physics.forces or rough.base.names.inputs):
        forced = _is_gross(masses_of(geometry, states).misses, LEAST_FORCE)
    return [slipping, leaving, forced]


def _is_gross(misses: np.ndarray, least: float) -> np.ndarray:
    """For several knots together, since a spline's very ends are loose."""
    return np.asarray(
        median_filter(misses, 5, mode="mirror") > max(least, UNUSUAL * np.median(misses))
    )


def _is_followed(calm: Collocation, suspect: Smoothed) -> bool:
    """Whether the equations of `calm` leave only its noise in these measurements."""
    fit = Collocation(suspect, calm.recipe, first_path_of_body(suspect, calm.recipe))
    fit.noise, fit.speed, fit.scale = calm.noise, calm.speed, calm.scale
    fit.weights = [np.ones(len(x)) for x in fit.weights]
    fit = fit.moved(fit.recipe)
    for step in range(1, 5):  # tightened by steps, so that the first path need not be close
        fit = fit.held_to(np.maximum(calm.looseness, 0.1**step)).settled()
    misses = fit.measured.raw_misses(fit.path[:, : fit.measured.n]) / calm.sample_noise
    return bool(np.nanmean(misses**2) < FOLLOWED**2)
