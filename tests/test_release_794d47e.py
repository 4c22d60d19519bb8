"""What release 794d47e documented keeps working. Only public names are used, as a user would."""

import json
import pkgutil
import re
import runpy
import shutil
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy as sp
import torch
import yaml
from numpy.testing import assert_allclose, assert_array_equal

import nonholo
from nonholo.cli.hydra_setup import known_system
from nonholo.settings import NonNegative, Positive
from tests.support import assert_refused, command, evaluate, metrics_of, train

TESTS = Path(__file__).parent
STORED = TESTS / "stored_runs" / "v1"
EXAMPLES = TESTS / "released" / "794d47e" / "examples"
CONFIG = yaml.safe_load((EXAMPLES.parent / "config.yaml").read_text())
METRICS = set(metrics_of(STORED / "mechanical"))
NARROW = {"model.energy.width": 4, "model.rows.width": 4, "conclusions": False}
TINY = [
    *(f"{key}={value}" for key, value in NARROW.items()),
    "system.samples={train: 200, validation: 20, test: 20}",
    "system.horizon=0.05",
    "trainer.max_steps=3",
]
Q, P = np.array([0.3, 0.4, 0.5]), np.array([0.5, -0.2, 0.2])  # P satisfies ż = y ẋ
DISK_Q, DISK_P = np.array([1, 0.5, 0.4, 0.3, 2]), np.array([-0.9, 2, 0.1, -0.2, 1.1])


def stored(name):
    return nonholo.load(STORED / name)


def script(file, *arguments):
    outcome = command(lambda: runpy.run_path(str(file), run_name="__main__"), *arguments)
    assert outcome.status == 0, outcome.err
    return outcome.out


def numbers_after(phrase, text):
    return [float(number) for number in re.findall(rf"{phrase} (\S+)", text)]


@pytest.fixture(scope="module")
def particle():
    return nonholo.Mechanism(known_system("system=particle"))


@pytest.fixture(scope="module")
def robot():
    """Equal torques τ accelerate it straight ahead at 8 τ."""
    return nonholo.Mechanism(known_system("system=robot"))


# Names


def test_the_public_names():
    names = (
        "CheckpointError InputError LagrangianSystem Mechanism Model NonholoError Recording "
        "SingularMassWarning System Trajectory fit load matrix read vector"
    )
    for name in names.split():
        assert name in nonholo.__all__ and callable(getattr(nonholo, name))
    assert issubclass(nonholo.Model, nonholo.Mechanism)


def test_the_errors(tmp_path):
    assert issubclass(nonholo.CheckpointError, nonholo.InputError)
    assert issubclass(nonholo.InputError, nonholo.NonholoError)
    assert issubclass(nonholo.InputError, ValueError)
    assert issubclass(nonholo.SingularMassWarning, RuntimeWarning)
    (tmp_path / "foreign.ckpt").write_text("t,x\n")
    with pytest.raises(nonholo.CheckpointError):
        nonholo.load(tmp_path / "foreign.ckpt")
    with pytest.raises(nonholo.InputError):
        stored("three_network").energy([0, 0], [0, 0])


@pytest.mark.parametrize(
    ("target", "base"),
    [
        ("ball.Ball", "System"),
        ("disk.Disk", "System"),
        ("particle.Particle", "System"),
        ("trailers.Trailers", "System"),
        ("double_pendulum.DoublePendulum", "LagrangianSystem"),
        ("robot.Robot", "LagrangianSystem"),
    ],
)
def test_the_systems_that_stored_runs_name(target, base):
    assert issubclass(pkgutil.resolve_name(f"nonholo.systems.{target}"), getattr(nonholo, base))


@dataclass(kw_only=True)
class Skate(nonholo.LagrangianSystem):
    inertia: Positive
    drag: NonNegative

    coordinates = ("x", "y", "heading")
    angles = ("heading",)
    inputs = ("torque",)

    def lagrangian(self, q, qdot):
        return (qdot[..., :2].square().sum(-1) + self.inertia * qdot[..., 2] ** 2) / 2

    def constraints(self, q):
        heading = q[..., 2]
        return nonholo.matrix([[-heading.sin(), heading.cos(), 0]], q), nonholo.vector([0], q)

    def applied_force(self, q, qdot, u):
        return nonholo.vector([0, 0, u[..., 0]], q) - self.drag * qdot


def test_a_lagrangian_system_of_your_own_and_its_checked_constants(tmp_path):
    names = ["x", "y", "heading", "x_dot", "heading_dot", "torque"]
    own = {
        "name": "skate",
        "_target_": f"{__name__}.Skate",
        "file": __file__,
        "inertia": 2.0,
        "drag": 0.0,
        "samples": {"train": 100, "validation": 10, "test": 10},
        "box": {name: [-1, 1] for name in names},
        "solve_for": ["y_dot"],
        "start": dict.fromkeys(names, 0.5),
        "horizon": 1.0,
    }
    (tmp_path / "system").mkdir()
    (tmp_path / "system" / "skate.yaml").write_text(yaml.safe_dump(own))
    chosen = f"hydra.searchpath=['file://{tmp_path}']", "system=skate"
    skate = nonholo.Mechanism(known_system(*chosen))
    assert_allclose(skate.acceleration([0, 0, 0], [2, 0, 3], [1]), [0, 6, 0.5], atol=1e-12)
    for wrong in ("system.inertia=0", "system.drag=-1"):
        with pytest.raises(nonholo.InputError, match=wrong.partition("=")[0]):
            known_system(*chosen, wrong)


# Models and mechanisms


def test_what_a_model_says_of_itself():
    disk, robot = stored("mechanical"), stored("lagrangian")
    assert isinstance(disk, nonholo.Model)
    assert (disk.coordinates, disk.angles) == (["x", "y", "theta", "psi", "phi"], ["psi", "phi"])
    assert (disk.inputs, robot.inputs) == ([], ["torque_left", "torque_right"])
    assert (disk.n_constraints, robot.n_constraints) == (2, 1)
    for family in ("three_network", "mechanical", "lagrangian", "lnn"):
        assert stored(family).family == family
    assert disk.symmetries == {"rows": ["x", "y", "phi"], "energy": ["x", "y", "phi"]}
    assert disk.metrics.items() >= metrics_of(STORED / "mechanical").items()
    assert any("nonholonomic" in sentence for sentence in disk.findings)
    unfinished = stored("stopped_in_search")
    assert unfinished.metrics is None and unfinished.findings is None


def test_a_true_system_has_the_methods_of_a_model(particle):
    assert (particle.coordinates, particle.angles, particle.inputs) == (["x", "y", "z"], [], [])
    assert particle.n_constraints == 1
    row, multiplier = np.array([-0.4, 0, 1]), (9.81 + P[0] * P[1]) / (1 + 0.4**2)
    pdot = multiplier * row - [0, 0, 9.81]
    A, b = particle.constraints(Q)
    assert_allclose(np.c_[A, b], [[*row, 0]])
    assert_allclose(particle.energy(Q, P), P @ P / 2 + 9.81 * Q[2])
    assert_allclose(particle.multipliers(Q, P), [multiplier])
    assert_allclose(particle.constraint_force(Q, P), multiplier * row, atol=1e-12)
    assert_allclose(particle.vector_field(Q, P), [P, pdot], atol=1e-12)
    assert_allclose(particle.acceleration(Q, P), pdot, atol=1e-12)
    assert_allclose(particle.project(Q, P + row), P)


def test_a_hamiltonian_model_by_position_and_by_name():
    model, truth = stored("mechanical"), nonholo.Mechanism(known_system("system=disk"))
    q, p = DISK_Q, truth.project(DISK_Q, DISK_P)
    for name in ("energy", "constraint_force", "multipliers", "vector_field", "project"):
        assert_array_equal(getattr(model, name)(q, p), getattr(model, name)(q=q, p=p))
    (A, b), (qdot, pdot) = model.constraints(q=q), model.vector_field(q, p)
    assert_allclose([qdot, pdot], truth.vector_field(q, p), atol=0.2)
    assert_allclose(A.T @ model.multipliers(q, p), model.constraint_force(q, p), atol=1e-9)
    assert_allclose(A @ model.vector_field(q, model.project(q, DISK_P))[0], b, atol=1e-9)
    assert_allclose(model.mass_matrix(q=q) @ qdot, p, atol=1e-6)
    assert_array_equal(model.acceleration(q, qdot), model.acceleration(q=q, qdot=qdot))


def test_a_driven_lagrangian_model_by_position_and_by_name():
    model, u = stored("lagrangian"), [0.1, -0.05]
    (A, b), qdot = model.constraints(Q), model.project(Q, qdot=P)
    assert_allclose(A @ qdot, b, atol=1e-9)
    force = model.constraint_force(Q, qdot=qdot, u=u)
    assert_allclose(A.T @ model.multipliers(q=Q, qdot=qdot, u=u), force, atol=1e-9)
    assert_array_equal(model.acceleration(Q, qdot, u), model.acceleration(q=Q, qdot=qdot, u=u))
    kinetic = model.energy(Q, qdot=qdot) - model.energy(q=Q, qdot=0 * qdot)
    assert_allclose(kinetic, qdot @ model.mass_matrix(Q) @ qdot / 2)
    with pytest.raises(nonholo.InputError):
        model.acceleration(Q, qdot)


def test_batches_and_differentiable_tensors():
    model = stored("mechanical")
    energies = model.energy(np.tile(DISK_Q, (2, 3, 1)).astype(np.float32), DISK_P)
    assert (type(energies), energies.dtype, energies.shape) == (np.ndarray, np.float64, (2, 3))
    p = torch.tensor(DISK_P, requires_grad=True)
    energy = model.energy(torch.tensor(DISK_Q), p)
    assert energy.dtype == torch.float64
    assert_allclose(torch.autograd.grad(energy, p)[0], model.vector_field(DISK_Q, DISK_P)[0])


def test_equations():
    (equation,) = stored("three_network").equations()
    kind, lhs, rhs, error = equation
    assert (equation.kind, equation.lhs, equation.rhs, equation.error) == (kind, lhs, rhs, error)
    y, x_dot, z_dot = sp.symbols("y x_dot z_dot")
    assert (kind, lhs, error) == ("constraint", z_dot, pytest.approx(3.4e-4, abs=1e-5))
    assert float(rhs / (y * x_dot)) == pytest.approx(0.999655, abs=1e-6)
    (divided,) = stored("lagrangian").equations()
    slip = divided.expression.subs({"x_dot": 2, "y_dot": 3, "heading": 0})
    assert abs(float(slip)) == pytest.approx(3)


def test_save_and_load(tmp_path):
    model = nonholo.load(str(STORED / "three_network"), "cpu")
    model.save(tmp_path / "first.ckpt")
    model.save(path=str(tmp_path / "second.ckpt"))
    for file in (*tmp_path.glob("*.ckpt"), STORED / "three_network/checkpoints/best.ckpt"):
        again = nonholo.load(path=file, device="cpu")
        assert again.energy(Q, P) == model.energy(Q, P) and again.metrics == model.metrics


# Trajectories


def test_a_trajectory():
    model, t = stored("mechanical"), [1, 1.01, 1.02]
    path = model.simulate(t, DISK_Q, DISK_P)
    assert isinstance(path, nonholo.Trajectory)
    assert (path.status, path.left_data_at) == ("ok", None)
    assert_array_equal(path.t, t)
    assert_allclose([path.q[0], path.p[0]], [DISK_Q, model.project(DISK_Q, DISK_P)])
    assert_allclose(path.qdot, model.vector_field(path.q, path.p)[0])
    assert_allclose((path.q[2] - path.q[0]) / 0.02, path.qdot[1], atol=1e-2)
    starts = [DISK_Q, DISK_Q + np.array([50, 0, 1, 0, 0])]
    batch = model.simulate(t=t, q=starts, p=DISK_P, method="rk4", project=False)
    assert batch.q.shape == (3, 2, 5) and batch.status[0] == "ok"
    assert_array_equal(batch.left_data_at, [np.nan, 1])
    assert_array_equal(batch.p[0, 0], DISK_P)


def test_the_solver_options(particle):
    exact = particle.simulate([0, 1], Q, P, method="dopri5", tolerance=1e-11).q[-1]

    def error(**options):
        return np.abs(particle.simulate([0, 1], Q, P, **options).q[-1] - exact).max()

    assert error() < 1e-7 and error() < error(tolerance=1e-3) < 0.1
    assert error(method="rk4", step=0.05) < error(method="rk4") / 1000
    stalled = particle.simulate([0, 100], Q, P, max_steps=3)
    assert stalled.status == "stalled" and np.isnan(stalled.q[-1]).all()
    slipping = P + np.array([-0.4, 0, 1])
    assert_allclose(particle.simulate([0], Q, slipping, project=True).p[0], P)


@pytest.mark.parametrize(
    ("u", "speed"),
    [
        ([0.1, 0.1], 0.8),
        ([[0, 0], [0.1, 0.1]], 0.4),
        (lambda t, q, qdot: np.full(2, (1 - qdot[0]) / 8), 1 - np.exp(-1)),
    ],
    ids=["constant", "signal", "feedback"],
)
def test_inputs(robot, u, speed):
    path = robot.simulate([0, 1], q=[0, 0, 0], qdot=[0, 0, 0], u=u)
    assert path.p is None
    assert_allclose(path.qdot[-1], [speed, 0, 0], atol=1e-6)


# Reading and fitting


def test_read_and_its_recording(tmp_path):
    ticks = np.arange(50)
    table = pd.DataFrame({"clock": 20 * ticks, "x": ticks / 4, "turn": 1.5 * ticks})
    table = pd.concat([table.assign(lap=lap, motor=np.sin(ticks)) for lap in (1, 2)])
    table.to_csv(text := tmp_path / "laps.csv", sep=";", decimal=",", index=False, header=False)
    with pd.ExcelWriter(book := tmp_path / "laps.xlsx") as writer:
        table[:10].to_excel(writer, sheet_name="other", index=False)
        table.to_excel(writer, sheet_name="laps", index=False)
    options = {"inputs": ["motor"], "time": "clock", "run": "lap"}
    options["units"] = {"clock": "ms", "turn": "deg", "x": "cm"}
    for recording in (
        nonholo.read(text, ["x", "turn"], ["turn"], columns=list(table), decimal=",", **options),
        nonholo.read(
            path=book, coordinates=["x", "turn"], angles=["turn"], sheet="laps", **options
        ),
    ):
        assert isinstance(recording, nonholo.Recording) and "turn" in str(recording)
        assert (recording.coordinates, recording.angles) == (["x", "turn"], ["turn"])
        assert (recording.inputs, recording.units["x"]) == (["motor"], "cm")
        assert len(recording.runs) == 2
        assert_allclose(recording.runs[1].t, ticks / 50)
        assert_allclose(recording.runs[1].q, np.c_[ticks / 4, np.radians(1.5 * ticks)])
        assert_allclose(recording.runs[1].u[:, 0], np.sin(ticks))


def test_read_several_files_of_frames(tmp_path):
    files = [tmp_path / f"{index}.csv" for index in range(2)]
    for file in files:
        pd.DataFrame({"x": np.sin(np.arange(50) / 9)}).to_csv(file, index=False)
    for recording in (
        nonholo.read(files, None, None, 25),
        nonholo.read(tmp_path, rate=25),
        nonholo.read(f"{tmp_path}/*.csv", rate=25),
    ):
        assert [run.t[-1] for run in recording.runs] == pytest.approx([49 / 25] * 2)


def quick_fit(*data, **arguments):
    return nonholo.fit(*data, **{"max_steps": 3, "verbose": False, "settings": NARROW} | arguments)


def springs():
    """Two masses of 2 on springs of stiffness 8, as (runs, samples, n)."""
    t = np.arange(40) / 20
    size, phase = np.random.default_rng(0).uniform(0.5, 6, (2, 7, 1, 2))
    return t, size * np.sin(2 * t[:, None] + phase), 2 * size * np.cos(2 * t[:, None] + phase)


def test_fit_positions_with_a_known_mass(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    t, q, _ = springs()
    model = quick_fit(t, q, angles=[1], mass=[2, 2], constraints=0, resmooth=False, max_time=600)
    assert (model.family, model.coordinates, model.angles) == ("mechanical", ["q1", "q2"], ["q2"])
    assert (model.n_constraints, model.metrics["steps"]) == (0, 3) and set(model.metrics) >= METRICS
    assert_allclose(model.mass_matrix([1, 1]), 2 * np.eye(2), atol=0.2)
    assert not list(tmp_path.iterdir()) and not capsys.readouterr().out


def test_fit_states_by_position_and_by_name():
    q, qdot = np.random.default_rng(0).uniform(-1, 1, (2, 200, 2))
    with_momenta = {"q": q, "p": 2 * qdot, "qdot": qdot, "pdot": -8 * q}
    by_position = quick_fit(*with_momenta.values(), seed=1)
    assert by_position.family == "mechanical"
    assert_allclose(by_position.acceleration(q[0], qdot[0]), -4 * q[0], atol=0.2)
    by_name = quick_fit(**with_momenta, seed=1)
    assert by_name.energy(q[0], qdot[0]) == by_position.energy(q[0], qdot[0])
    free_form = quick_fit(q, qdot, -4 * q, model="lnn", friction=False, coordinates=["a", "b"])
    assert (free_form.family, free_form.coordinates) == ("lnn", ["a", "b"])


def test_fit_driven_runs_with_a_mass_matrix():
    t, q, qdot = springs()
    q, qdot = q.reshape(-1, 2), qdot.reshape(-1, 2)
    u, mass = np.cos(5 * np.arange(len(q))[:, None] / 20), [[2, 0.5], [0.5, 1]]
    arrays = {"t": np.tile(t, 7), "q": q, "qdot": qdot, "qddot": u - 4 * q, "u": u}
    model = quick_fit(
        **arrays, run=np.repeat(range(7), len(t)), inputs=["push"], friction=True, mass=mass
    )
    assert (model.family, model.inputs) == ("lagrangian", ["push"])
    assert_allclose(model.mass_matrix([1, 1]), mass, atol=1e-4)


def test_fit_with_a_mass_function():
    t, q, _ = springs()
    model = quick_fit(t=t, q=q, mass=lambda q: torch.diag_embed(3 + 0 * q), constraints=0)
    assert_allclose(model.mass_matrix([1, 1]), 3 * np.eye(2), atol=0.3)


def test_fit_into_a_folder_which_the_command_carries_on(tmp_path):
    recording, run = nonholo.read(STORED / "recording_of_a_rail" / "rail.csv"), tmp_path / "run"
    model = quick_fit(recording, folder=run)
    assert model.n_constraints == 1 and metrics_of(run) == model.metrics
    for name in ("report.html", "forecast.csv", "reference.pt", "figures", "tensorboard", ".hydra"):
        assert (run / name).exists()
    assert train(tmp_path / "x", f"resume={run}", "trainer.max_steps=5", figures=False).status == 0
    assert metrics_of(run)["steps"] == 5


# Commands and their settings

# Options of different groups share a command, because composing one is slow.
COMBINATIONS = [
    "system=particle model=auto loss=tuned optimizer=soap scheduler=tuned noise=off trainer=default"
    " callbacks=default",
    "system=disk model=published loss=published optimizer=adam scheduler=constant noise=on",
    "system=ball_solid model=three_network scheduler=cosine trainer=cpu callbacks=quiet",
    "system=ball_hollow model=mechanical scheduler=step trainer=gpu hydra/launcher=parallel",
    "system=robot model=lagrangian loss=derivative scheduler=plateau trainer=ddp",
    "system=double_pendulum model=lnn loss=next_step",
    "system=trailers hydra/launcher=slurm",
    *(option for option in CONFIG["options"] if option.startswith("experiment=")),
]


def as_overrides(values):
    return [f"{key}={json.dumps(value)}" for key, value in values.items()]


def printed_config(outcome):
    assert outcome.status == 0, outcome.err
    return yaml.safe_load(outcome.out)


def entry_point(name):
    (point,) = entry_points(group="console_scripts", name=name)
    return point.load()


def test_the_combinations_leave_out_no_option():
    assert {*" ".join(COMBINATIONS).split(), "system=recording"} == set(CONFIG["options"])


@pytest.mark.parametrize("combination", COMBINATIONS, ids=lambda text: text.split()[0])
def test_every_option_is_accepted_with_all_of_its_keys(combination):
    options, values = combination.split(), dict(CONFIG["train"])
    for option in options:
        values |= CONFIG["options"][option]
    system = known_system(*options, *as_overrides(values | {"system.horizon": 0.125}))
    assert system.horizon == 0.125
    if target := values.get("system._target_"):
        assert isinstance(system, pkgutil.resolve_name(target))


def test_the_keys_of_a_recording_are_accepted(tmp_path):
    values = CONFIG["options"]["system=recording"] | NARROW
    values |= {"system.path": str(STORED / "recording_of_a_rail" / "rail.csv")}
    values |= {"system.constraints": 0, "trainer.max_steps": 3}
    outcome = train(tmp_path / "run", "system=recording", *as_overrides(values), figures=False)
    assert outcome.status == 0, outcome.err
    assert metrics_of(tmp_path / "run")["n_constraints"] == 0


def test_the_train_command_and_the_if_resolver():
    arguments = [
        f"scheduler@model.{name}.scheduler=step" for name in ("energy", "rows", "multipliers")
    ]
    arguments += ["system=disk", "model=three_network", "model.rows.lr=1e-3"]
    arguments += ["seed=${if:true,4,5}", "trainer.max_steps=${if:0,6,7}"]
    config = printed_config(
        command(entry_point("nonholo-train"), *arguments, "--cfg=job", "--resolve")
    )
    assert (config["seed"], config["trainer"]["max_steps"]) == (4, 7)
    assert (config["system"]["name"], config["model"]["rows"]["lr"]) == ("disk", 1e-3)
    for name in ("energy", "rows", "multipliers"):
        assert config["model"][name]["scheduler"]["name"] == "step"


def test_the_evaluate_command_and_its_keys():
    values = dict.fromkeys(CONFIG["evaluate"], "given")
    outcome = command(entry_point("nonholo-evaluate"), *as_overrides(values), "--cfg=job")
    assert printed_config(outcome).items() >= values.items()


@pytest.mark.parametrize(("file", "key"), [("train.py", "seed"), ("evaluate.py", "horizon")])
def test_the_scripts_of_the_checkout(file, key):
    assert yaml.safe_load(script(TESTS.parent / file, f"{key}=3", "--cfg", "job"))[key] == 3


def test_a_wrong_setting_ends_with_status_two(tmp_path):
    outcome = train(tmp_path / "run", "trainer.max_steps=-1")
    assert_refused(outcome, "trainer.max_steps")
    assert outcome.status == 2


def test_a_sweep_with_its_callback_and_the_token_resolver(tmp_path):
    callback = "++hydra.callbacks.sweep._target_=nonholo.cli.sweep.Sweep"
    folder = f"hydra.sweep.dir={tmp_path}/sweep_${{token:}}"
    outcome = train(tmp_path / "x", "-m", "seed=0,1", *TINY, callback, folder, figures=False)
    assert outcome.status == 0, outcome.err
    (sweep,) = tmp_path.glob("sweep_*")
    assert re.fullmatch("sweep_[0-9a-f]{4}", sweep.name)
    first, second = (metrics_of(sweep / job) for job in "01")
    assert first["val_loss"] != second["val_loss"] and set(first) >= METRICS
    assert (first["model"], first["steps"]) == ("three_network", 3)


def test_evaluate_from_another_start(tmp_path):
    run = shutil.copytree(STORED / "mechanical", tmp_path / "run")
    outcome = evaluate(f"run={run}", "horizon=0.05", "start={x: 0.5, p_theta: 0.1}")
    assert outcome.status == 0, outcome.err
    (output,) = (run / "evaluations").iterdir()
    new, old = metrics_of(output), metrics_of(run)
    assert (new["horizon"], old["horizon"]) == (0.05, 0.2) and set(new) >= METRICS
    assert new["force_error"] == pytest.approx(old["force_error"]) and new["rollout_error"] < 0.01


def test_evaluate_on_a_new_recording(tmp_path):
    run, new, output = STORED / "recording", tmp_path / "new.csv", tmp_path / "scores"
    pd.read_csv(run / "drive.csv")[:200].drop(columns="t").to_csv(new, index=False)
    arguments = f"recording={new}", "reading={rate: 50}", "horizon=0.1", f"output={output}"
    outcome = evaluate(f"run={shutil.copytree(run, tmp_path / 'run')}", *arguments)
    assert outcome.status == 0, outcome.err
    assert metrics_of(output)["constraint_residual"] < 1e-3
    forecast = pd.read_csv(output / "forecast.csv")
    assert {"run", "t", "horizon", "heading", "heading_recorded"} <= set(forecast)
    assert forecast.horizon.max() == pytest.approx(0.1)


# The release's examples


def test_the_coin(tmp_path):
    own = f"--config-dir={EXAMPLES / 'coin'}", "system=coin", "model=mechanical"
    outcome = train(tmp_path / "run", *own, *TINY, figures=False)
    assert outcome.status == 0, outcome.err
    A, _ = nonholo.load(tmp_path / "run").constraints([0, 0, 0, 0])
    assert_allclose(A @ [0.5, 0, 1, 1], [0, 0], atol=0.02)  # it rolls along x, and may turn


def test_the_tracked_cart(tmp_path):
    printed = script(EXAMPLES / "tracked_cart.py", "--file", tmp_path / "cart.csv", "--steps", 3)
    assert numbers_after("The marker is", printed) == pytest.approx([0.12], abs=0.005)


def test_the_filmed_pendulum(tmp_path):
    t, files = np.arange(600)[:, None] / 120, [tmp_path / f"{run}.csv" for run in range(3)]
    for run, file in enumerate(files):
        angles = (0.3 + 0.1 * run) * np.sin([2, 3] * t + run)
        rods = 100 * np.stack([np.cos(angles), np.sin(angles)], -1)
        np.savetxt(file, np.c_[0 * t, 0 * t, rods.cumsum(1).reshape(-1, 4)], delimiter=",")
    printed = script(EXAMPLES / "filmed_pendulum.py", *files, "--rate", 120, "--steps", 3)
    model, constant_velocity = numbers_after("misses by", printed)
    assert 0 <= model < 0.5 and 0.01 < constant_velocity < 0.2


def test_the_steered_robot():
    """The stored model is too rough to steer by, so the plan is made with the true robot."""
    example = runpy.run_path(str(EXAMPLES / "steer_robot.py"))
    robot = nonholo.Mechanism(example["known_system"]("system=robot"))
    torques = example["plan"](robot)
    assert_allclose(example["arrival"](robot, torques, "rk4"), example["GOAL"], atol=1e-3)
    learned = example["arrival"](stored("lagrangian"), torques.requires_grad_(), "rk4")
    assert torch.autograd.grad(learned[0], torques)[0].abs().max() > 0
