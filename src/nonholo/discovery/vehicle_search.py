"""From the textbook's model of a vehicle to the one that held-out forecasts support."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.cluster.vq import kmeans2

from nonholo.data.windows import Windows
from nonholo.discovery.vehicle_terms import library, rolling_terms, textbooks
from nonholo.estimation.forecast_fit import BOUNDS, ForecastFit, Quadratic
from nonholo.models.vehicle_equations import SPEED, TURN, Key, VehicleEquations

FIRST_AHEAD = 9  # steps: forecasts so short are nearly linear in the coefficients
PRICE = 0.01  # of the held-out cost, for each degree of a term
ROUNDS, ADDED_IN_A_ROUND, TRIED = 10, 4, 10
UNITS, NETWORK_PRICE = 40, 0.05
Progress = Callable[[ForecastFit], bool]  # is shown each fit, and says whether there is time


def fit_textbook(
    start: VehicleEquations, is_angle: Sequence[bool], windows: Windows
) -> tuple[str, ForecastFit]:
    """The best of the unicycle and the bicycles, with its own delays and lags."""
    values: dict[Key, float] = {
        (x, k): 0.05 for x in ("delay", "lag") for k in range(len(start.neutral))
    }
    values |= {("settling", SPEED): 0.5, ("settling", TURN): 0.1}
    values |= {("observer", k): 12.0 for k in (SPEED, TURN)}
    short, fits = windows.shortened(min(FIRST_AHEAD, windows.ahead)).thinned(150), {}
    for name, terms in textbooks(start).items():
        fit = ForecastFit(start.with_values(values), short)
        linear = fit.quadratic([*terms, *rolling_terms(start, is_angle)])
        chosen = _grown(
            linear, range(len(terms)), dict.fromkeys(linear.keys[len(terms) :], 1.0), 12
        )
        first = {linear.keys[k]: float(x) for k, x in enumerate(linear.step(chosen)) if k in chosen}
        fit = ForecastFit(fit.vehicle.with_values(first), short).converged(4, 0.05)
        fits[name] = fit.reweighted(windows.thinned(150)).converged(6, 0.03)
    name = min(fits, key=lambda x: np.log(fits[x].sizes).sum())
    return name.split()[0], fits[name].reweighted(windows).converged(10)


def searched(fit: ForecastFit, is_angle: Sequence[bool], progress: Progress) -> ForecastFit:
    prices = library(fit.vehicle, is_angle) | {
        ("cut", k): 1.0 for k in range(len(fit.vehicle.neutral))
    }
    fit = _with_limits(
        fit.moved(fit.vehicle.with_values({("fading", k): 0.5 for k in (SPEED, TURN)}))
    )
    for _ in range(ROUNDS):
        present = [*fit.vehicle.values]
        model = fit.quadratic([*dict.fromkeys([*present, *(x for x in prices if x[0] != "cut")])])
        chosen = _grown(model, range(len(present)), prices, ADDED_IN_A_ROUND)
        better = (
            fit.stepped(model, chosen) if len(chosen) > len(present) and progress(fit) else None
        )
        if better is None:
            break
        fit = _pruned(better.reweighted().converged(3), prices)
    return _pruned(fit.converged(6), prices)


def _pruned(fit: ForecastFit, degrees: dict[Key, float]) -> ForecastFit:
    """Without what does not pay its price, where the fit itself bears that out."""
    model = fit.quadratic([*fit.vehicle.values])
    chosen, cost, best = [*range(len(model.keys))], _priced(model, degrees), fit
    optional = {k for k in chosen if model.keys[k] in degrees}
    while optional:
        weakest = min(optional, key=lambda k: cost([x for x in chosen if x != k]))
        optional.remove(weakest)
        if cost(shorter := [x for x in chosen if x != weakest]) >= cost(chosen):
            break
        if other := fit.stepped(model, shorter):
            chosen, best = shorter, other
    return best


def _priced(model: Quadratic, degrees: dict[Key, float]) -> Callable[[list[int]], float]:
    prices = PRICE * np.array([degrees.get(key, 0.0) for key in model.keys])
    # A fall to far below the present cost is more than a quadratic model can promise.
    return lambda chosen: float(
        np.log(max(model.held_out_cost(chosen), 0) + 0.1 * model.cost) + prices[chosen].sum()
    )


def _with_limits(fit: ForecastFit) -> ForecastFit:
    """A limit that no command reaches has no slope, so each is tried from well within."""
    for number, reach in enumerate(fit.vehicle.reach):
        other = fit.moved(fit.vehicle.with_values({("cut", number): 0.25 * reach})).converged(3)
        if fit.moved(other.vehicle).cost < (1 - 4 * PRICE) * fit.cost:
            fit = other
    return fit


def _grown(
    model: Quadratic, start: Sequence[int], degrees: dict[Key, float], most: int
) -> list[int]:
    """Adds up to `most` keys, while the held-out cost pays their price."""
    prices = PRICE * np.array([degrees.get(key, 0.0) for key in model.keys])
    positive = np.array([key[0] in BOUNDS for key in model.keys])

    chosen, hessian, cost = [*start], model.hessians.sum(0), _priced(model, degrees)
    size = np.sqrt(np.diag(hessian)).clip(1e-150)
    unit = hessian / size / size[:, None]
    for _ in range(most):
        slope = (model.gradients.sum(0) + hessian @ model.step(chosen)) / size
        inner = unit[np.ix_(chosen, chosen)] + 1e-9 * np.eye(len(chosen))
        left = 1 - (unit[chosen] * np.linalg.solve(inner, unit[chosen])).sum(0)
        gains = slope**2 / left.clip(1e-6) / model.cost - prices
        gains[chosen] = gains[positive & (slope > 0)] = -np.inf
        longer = [
            [*chosen, k] for k in np.argsort(-gains)[:TRIED].tolist() if np.isfinite(gains[k])
        ]
        if not longer or cost(best := min(longer, key=cost)) >= cost(chosen):
            break
        chosen = best
    return chosen


def with_network(fit: ForecastFit) -> ForecastFit:
    """Gaussian units amid the recorded motion, added to the goals if held-out forecasts gain."""
    vehicle, rollout = fit.vehicle, fit.rollout
    points = np.concatenate([rollout.means[:, vehicle.n :], rollout.actuators], 1)[
        : fit.windows.past : 5
    ]
    points = np.unique(
        points.swapaxes(1, 2).reshape(-1, len(vehicle.usual)) / vehicle.usual, axis=0
    )
    if len(points := points[np.isfinite(points).all(1)]) < 4 * UNITS:
        return fit
    centres = kmeans2(points, UNITS, minit="++", rng=np.random.default_rng(0))[0]
    gaps = np.sort(np.linalg.norm(centres[:, None] - centres, axis=2), 1)[:, 3]
    bare = fit.moved(replace(vehicle, centres=centres.tolist(), width=float(np.median(gaps))))
    units: list[Key] = [(k, unit) for k in (SPEED, TURN) for unit in range(UNITS)]
    bare.ridge, count = 1.0, len(vehicle.values)
    model = bare.quadratic([*vehicle.values, *units])
    models = {x: replace(model, prior=x * model.prior) for x in np.logspace(-3, 2, 11).tolist()}
    costs = {x: own.held_out_cost(range(len(model.keys))) for x, own in models.items()}
    ridge = min(costs, key=costs.__getitem__)
    if costs[ridge] > (1 - NETWORK_PRICE) * model.held_out_cost(range(count)):
        return fit
    bare.ridge = ridge
    better = bare.stepped(models[ridge], range(len(model.keys)))
    return better.reweighted().converged(2) if better else fit
