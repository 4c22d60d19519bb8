"""Cars that drift, wheels with a limit, sensors on a vehicle, and commands beyond the data."""

import numpy as np
import pytest

import nonholo
from benchmarks.lab_data import read_runs
from benchmarks.vehicle_plants import PLANTS
from benchmarks.vehicles import errors, score, windows_of

pytestmark = pytest.mark.usefixtures("few_windows")
DRIFTING = PLANTS["drifting_car"]


def recording_of(plant, tables):
    return read_runs(tables, ["heading"], [*plant.ranges])


@pytest.fixture(scope="module")
def car():
    recording = recording_of(DRIFTING, DRIFTING.drives(0, 5, 50))
    return nonholo.fit(recording, model="vehicle", verbose=False)


def test_a_drifting_car_gets_its_tyres_and_forecasts_nearly_as_the_true_equations_do(car):
    # The plant's forces are for the whole mass, of which 13/28 rest on the front axle.
    truth = {
        "wheelbase": 0.28,
        "front tyres: grip": 1.6 * 28 / 13,
        "rear tyres: grip": 1.84 * 28 / 15,
    }
    for name, value in truth.items():
        assert car.coefficients[name].value == pytest.approx(value, rel=0.12)
    assert car.n_constraints == 1 and any("Pacejka's B" in line for line in car.findings)
    test = windows_of(recording_of(DRIFTING, DRIFTING.drives(50, 1, 20)))
    true = errors(DRIFTING.forecast(test.q[: test.past], test.u)[-1] - test.q[-1])
    assert score(car, test)[0] < 0.02 and true[0] < 0.02


def test_a_side_velocity_is_a_state_that_dies_away_and_that_project_removes(car, tmp_path):
    t, sliding = np.linspace(0, 2, 41), [1.0, 0.5, 0.0]
    path = car.simulate(t, np.zeros(3), qdot=sliding, u=[0.4, 0.0])
    slips = car.constraint_residual(path.q, path.qdot)[:, 0]
    assert abs(slips[0]) > 0.4 > abs(slips[1]) > 0.2 and abs(slips[-1]) < 0.02
    rolling = car.project(np.zeros(3), qdot=sliding)
    np.testing.assert_allclose(car.constraint_residual(np.zeros(3), rolling), 0, atol=1e-12)
    car.save(tmp_path / "car.ckpt")
    again = nonholo.load(tmp_path / "car.ckpt").simulate(t, np.zeros(3), qdot=sliding, u=[0.4, 0.0])
    np.testing.assert_array_equal(again.q, path.q)
    assert "side_dot" in [str(x.lhs) for x in car.equations()]


def test_more_of_a_command_never_has_less_effect_and_leaving_the_data_is_told(car):
    throttle = np.linspace(0, 5, 50)
    gains = car.acceleration(np.zeros(3), [1.0, 0, 0], np.c_[throttle, 0 * throttle])[:, 0]
    assert (np.diff(gains) >= -1e-9).all() and gains[-1] > gains[0]
    t = np.linspace(0, 0.2, 5)
    within, beyond = (car.simulate(t, np.zeros(3), qdot=[1.0, 0, 0], u=[x, 0.0]) for x in (0.5, -1))
    assert within.left_data_at is None and beyond.left_data_at == 0


def test_a_limit_on_each_wheel_is_found_in_a_log_that_is_fifty_times_slower():
    plant = PLANTS["limited_wheels"]
    tables = [x.assign(t=50 * x.t) for x in plant.drives(0, 4, 20)]
    model = nonholo.fit(recording_of(plant, tables), model="vehicle", verbose=False)
    found = model.coefficients
    assert found["greatest acceleration of a wheel"].value == pytest.approx(1 / 50**2, rel=0.05)
    assert found["half the track"].value == pytest.approx(0.15, rel=0.1)
    np.testing.assert_allclose([*model.response_times.values()], 50 * 0.2, rtol=0.1)


def test_odometry_and_a_gyroscope_make_up_for_poor_poses():
    plant, random = PLANTS["differential_drive"], np.random.default_rng(0)

    def logged(table):
        turn = np.gradient(table.heading, table.t)
        velocity = np.gradient(table.x + 1j * table.y, table.t) * np.exp(
            -1j * (table.heading + 0.04)
        )
        poses = {x: random.normal(table[x], 0.02) for x in plant.coordinates}
        odometer, gyro = (random.normal(x, 0.004) for x in (np.real(velocity), turn + 0.03))
        return table.assign(**poses, odometer=odometer, gyro=gyro)

    (train,), (test,) = plant.drives(0, 1, 60, noise=0), plant.drives(1, 1, 10, noise=0)
    sensors = {"odometer": "speed", "gyro": "turn + bias"}
    recording = nonholo.read(
        logged(train), angles=["heading"], inputs=[*plant.ranges], sensors=sensors
    )
    model = nonholo.fit(recording, verbose=False)
    assert model.family == "vehicle" and model.sensors == [*sensors]
    assert model.coefficients["bias"].value == pytest.approx(0.03, abs=1e-3)
    np.testing.assert_allclose([*model.response_times.values()], plant.responses, atol=0.02)
    table = logged(test)[300:500]
    q, u, readings = (table[x].to_numpy() for x in (plant.coordinates, [*plant.ranges], [*sensors]))
    path = model.forecast(table.t, q[:100], u, sensors=readings[:100])
    assert (path.sensors - readings).std(0).max() < 0.02
