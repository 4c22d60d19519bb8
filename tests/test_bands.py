"""Error bars, against closed forms and against how often they hold."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

import nonholo
from benchmarks.lab_systems import SYSTEMS
from tests.lab import NOISE, lab_model

RUNS, T = 5, np.arange(200) / 50


def fall(jitter):
    """Runs of free fall, for which least squares is linear."""
    starts = np.random.default_rng(0).normal(size=(2, RUNS, 1))
    z = (starts[0] + 5 * starts[1] * T - 9.81 / 2 * T**2 + jitter).reshape(-1, 1)
    physics = nonholo.Physics("z_dot**2/2 - g*z", [])
    run = np.arange(RUNS).repeat(len(T))
    return nonholo.fit(
        np.tile(T, RUNS), z, run=run, coordinates=["z"], physics=physics, verbose=False
    )


def closed_form_error(covariance):
    """Of g, from the four runs that are not held out."""
    estimator = np.linalg.pinv(np.c_[T**0, T, T**2 / 2])[2]
    return np.sqrt(estimator @ covariance @ estimator / (RUNS - 1))


def test_the_error_and_the_band_of_free_fall_are_those_of_linear_least_squares():
    model = fall(np.random.default_rng(1).normal(0, 0.01, (RUNS, len(T))))
    noise, g = model._checkpoint.estimate.path_noise.deviations[0], model.coefficients["g"]
    assert noise == pytest.approx(0.01, 0.06)
    assert g.error == pytest.approx(closed_form_error(noise**2 * np.eye(len(T))), 0.03)
    assert not any("correlated" in line for line in model.findings)
    past, line = 100, np.c_[T**0, T]
    carry = line @ np.linalg.pinv(line[:past])
    of_g = (T**2 - carry @ T[:past] ** 2) / 2
    deviation = np.sqrt(model.noise**2 + noise**2 * (carry**2).sum(1) + (g.error * of_g) ** 2)
    path = model.forecast(T, -9.81 / 2 * T[:past] ** 2, level=0.8)
    for reach in (path.upper - path.q, path.q - path.lower):
        np.testing.assert_allclose(reach[:, 0], norm.ppf(0.9) * deviation, rtol=0.03)
    sparse = model.forecast(np.r_[T[:past], T[-1]], -9.81 / 2 * T[:past] ** 2, level=0.8)
    assert sparse.upper[-1] - sparse.q[-1] == pytest.approx(path.upper[-1] - path.q[-1], 1e-3)


def test_correlated_noise_widens_the_errors_and_is_told():
    white = np.random.default_rng(1).normal(0, 0.01, (RUNS, len(T)))
    model = fall(lfilter([0.8], [1, -0.6], white))
    true = closed_form_error(0.01**2 * 0.6 ** np.abs(np.subtract.outer(*[range(len(T))] * 2)))
    assert 0.6 * true < model.coefficients["g"].error < 5 * true
    assert any("correlated" in line for line in model.findings)


@pytest.mark.parametrize("name", ["rubbing_sleigh", "cart_pole"])
def test_bands_hold_nine_in_ten_measurements_of_new_runs(name):
    system, model = SYSTEMS[name], lab_model(name)
    new = system.motion(7, runs=60, seconds=1.2)
    q, u = system.measured(new, NOISE, 7).swapaxes(0, 1), new.u.swapaxes(0, 1)
    path = model.forecast(new.t, q[:15], u if system.inputs else None)
    inside = (path.lower <= q) & (q <= path.upper)
    assert 0.85 < inside[15:].mean() < 0.95 and 0.85 < inside[:15].mean() < 0.98
    assert np.median((path.upper - path.q)[-1].max(-1)) > 4 * NOISE  # not the noise alone


def test_a_formula_that_misses_something_is_calibrated_on_its_forecasts():
    system = replace(SYSTEMS["spring_pendulum"], forces={"r": "-0.1*r_dot"})
    motion, new = system.motion(0), system.motion(1, runs=30, seconds=2)
    physics = nonholo.Physics(
        "(r_dot**2 + r**2*swing_dot**2)/2 + g*r*cos(swing) - k*(r - r0)**2", []
    )
    names = {"coordinates": system.names, "angles": ["swing"], "verbose": False}
    model = nonholo.fit(motion.t, system.measured(motion, NOISE, 0), physics=physics, **names)
    q = system.measured(new, NOISE, 1).swapaxes(0, 1)
    for level, low, high in ((0.5, 0.35, 0.65), (0.9, 0.8, 0.97)):
        path = model.forecast(new.t, q[:30], level=level)
        assert low < ((path.lower <= q) & (q <= path.upper))[30:].mean() < high
    long = system.motion(2, runs=1, seconds=40)
    q = np.where((abs(long.t - 21.3) < 1)[:, None], np.nan, system.measured(long, NOISE, 2)[0])
    reach = (path := model.forecast(long.t, q)).upper[:, 0] - path.q[:, 0]
    assert reach[np.searchsorted(long.t, 21.3)] > 2 * reach[np.searchsorted(long.t, [17, 26])].max()


@pytest.mark.parametrize("level", [0, 90, "0.9"])
def test_a_level_is_a_probability(level):
    with pytest.raises(nonholo.InputError, match="between 0 and 1"):
        lab_model("rubbing_sleigh").forecast(T, np.zeros((9, 3)), level=level)
