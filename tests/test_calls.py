"""Calls made in good faith give the right result, or a refusal that leaves every file alone."""

import ctypes
import os
import shutil
import subprocess
from functools import cache

import casadi
import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose

import nonholo
from benchmarks.vehicle_plants import PLANTS
from tests.lab import lab_table
from tests.store_runs import STORED
from tests.support import assert_refused, evaluate, train, without_figures

T = np.arange(400) / 60
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def spring_table(stiffness, place=0.0):
    """x'' = -stiffness (x - place) + force, driven by two sines."""
    random, tables = np.random.default_rng(0), []
    for run in range(4):
        pitches = random.uniform(3.5, 6, 2)
        sines = np.sin(np.outer(T, pitches))
        x = np.cos(stiffness**0.5 * T + run) + (sines / (stiffness - pitches**2)).sum(1)
        x += place + 1e-3 * random.normal(size=T.size)
        tables.append(pd.DataFrame({"run": run, "t": T, "x": x, "force": sines.sum(1)}))
    return pd.concat(tables)


@cache
def spring(stiffness=4, place=0.0):
    return nonholo.fit(spring_table(stiffness, place), inputs=["force"], mass=[2.0], verbose=False)


@pytest.fixture
def recording(tmp_path):
    spring_table(4).to_csv(tmp_path / "spring.csv", index=False)
    return nonholo.read(tmp_path / "spring.csv", inputs=["force"])


def compiled(source, *options):
    library = source.with_suffix(".so")
    subprocess.run(["cc", "-shared", "-fPIC", *options, source, "-o", library, "-lm"], check=True)
    return str(library)


@needs_compiler
def test_two_exports_in_one_program_keep_their_own_models(tmp_path):
    for name, stiffness in (("soft", 4), ("stiff", 9)):
        spring(stiffness).export(tmp_path / f"{name}.c")
    both = ctypes.CDLL(library := compiled(tmp_path / "soft.c", tmp_path / "stiff.c"))
    for name, stiffness in (("soft", 4), ("stiff", 9)):
        state, u, rate = (
            (ctypes.c_double * 2)(1, 0),
            (ctypes.c_double * 1)(0),
            (ctypes.c_double * 2)(),
        )
        getattr(both, f"{name}_rhs")(state, u, rate)
        assert rate[1] == pytest.approx(-stiffness, abs=0.01)
        assert float(casadi.external(f"{name}_casadi", library)([1, 0], 0)[1]) == rate[1]


@needs_compiler
def test_an_export_takes_the_integers_of_acados(tmp_path):
    spring().export(source := tmp_path / "soft.c")
    sparsity = ctypes.CDLL(compiled(source, "-Dcasadi_int=int")).soft_casadi_sparsity_in
    sparsity.restype = ctypes.POINTER(ctypes.c_int)
    assert sparsity(0)[:2] == [2, 1]


@pytest.mark.parametrize("name", ["controller.py", "controller.c", "data.csv", "other.ckpt"])
def test_a_file_of_the_users_is_never_replaced(tmp_path, name):
    (file := tmp_path / name).write_text("mine")
    with pytest.raises(nonholo.InputError, match="left as it is"):
        spring().export(file) if name.startswith("controller") else spring().save(file)
    assert file.read_text() == "mine"


@pytest.mark.parametrize("name", ["model.py", "model.c"])
def test_an_export_is_replaced_until_it_is_edited(tmp_path, name):
    spring().export(file := tmp_path / name)
    first = file.read_text()
    spring(9).export(file)
    assert file.read_text() != first
    for edited in (first + "\nmine\n", first.replace("radians", "degrees")):
        file.write_text(edited)
        with pytest.raises(nonholo.InputError):
            spring().export(file)
        assert file.read_text() == edited


def test_a_model_is_replaced_through_a_link_and_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    spring().save("~/model.ckpt")
    (link := tmp_path / "latest.ckpt").symlink_to(tmp_path / "model.ckpt")
    spring(9).save(link)
    assert link.is_symlink()
    assert_allclose(nonholo.load("~/model.ckpt").acceleration([1], [0], [0]), [-9], atol=0.01)


@pytest.mark.parametrize(
    "name",
    ["report.html", "forecast.csv", "metrics.json", "reference.pt", "figures/data.png"],
)
def test_a_folder_with_a_users_file_in_the_way_is_refused(recording, tmp_path, name):
    (file := tmp_path / "mine" / name).parent.mkdir(parents=True)
    file.write_text("mine")
    with pytest.raises(nonholo.InputError, match="Choose another folder"):
        nonholo.fit(recording, folder=tmp_path / "mine", verbose=False)
    assert_refused(train(tmp_path / "mine"), "Choose another folder")
    if name != "reference.pt":
        stored = STORED / "v2" / "formula"
        assert_refused(evaluate(f"run={stored}", f"output={tmp_path / 'mine'}"), "exists")
    assert [x for x in (tmp_path / "mine").rglob("*") if x.is_file()] == [file]
    assert file.read_text() == "mine"


def test_a_sweep_leaves_a_users_summary(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    outcome = train(tmp_path, "-m", "seed=0,1", f"hydra.sweep.dir={tmp_path}")
    assert_refused(outcome, "summary.csv")
    assert os.listdir(tmp_path) == ["summary.csv"]  # noqa: PTH208


def test_an_unusable_folder_is_refused_before_the_search(recording, tmp_path, capsys):
    with pytest.raises(nonholo.InputError, match="Cannot write in"):
        nonholo.fit(recording, folder=tmp_path / "spring.csv" / "run")
    assert not capsys.readouterr().out


def test_a_run_keeps_other_files_and_passes_no_path_on(recording, tmp_path):
    (mine := tmp_path / "run" / "downloads" / ".film.partial").parent.mkdir(parents=True)
    mine.write_text("mine")
    with without_figures():
        model = nonholo.fit(recording, folder=tmp_path / "run", verbose=False)
    model.save(tmp_path / "passed_on.ckpt")
    assert mine.read_text() == "mine"
    for name in ("passed_on.ckpt", "run/checkpoints/best.ckpt", "run/report.html"):
        contents = (tmp_path / name).read_bytes()
        assert b"spring.csv" in contents and bytes(tmp_path) not in contents
    assert train(tmp_path / "unused", f"resume={tmp_path / 'run'}", figures=False).status == 0


def test_an_input_for_each_start_is_never_taken_for_a_signal():
    t, push = np.linspace(0, 1, 11), np.linspace(0, 1, 11)[:, None]
    starts = {"q": 0 * push, "qdot": 0 * push}
    for u in (push, push[:, 0]):
        with pytest.raises(nonholo.InputError, match="as many starts as times"):
            spring().simulate(t, **starts, u=u)
    pushed, ramped = push * (1 - np.cos(2)) / 4, (1 - np.sin(2) / 2) / 4
    assert_allclose(spring().simulate(t, **starts, u=push[None]).q[-1], pushed, atol=2e-3)
    assert_allclose(spring().simulate(t[::2], **starts, u=push).q[-1], pushed, atol=2e-3)
    assert_allclose(spring().simulate(t, **starts, u=push[:, None]).q[-1], ramped, atol=2e-3)


def test_only_a_hamiltonian_model_takes_a_momentum_by_position():
    with pytest.raises(nonholo.InputError, match="qdot= or as p="):
        spring().simulate([0, 1], [0.0], [2.0], u=[0.0])
    with pytest.raises(nonholo.InputError, match="qdot= or as p="):
        spring().project([0.0], [2.0])
    for name, key in (("lagrangian", "qdot"), ("mechanical", "p")):
        model = nonholo.load(STORED / "v1" / name)
        q, motion = np.full((2, len(model.coordinates)), 0.3)
        assert_allclose(model.project(q, motion), model.project(q, **{key: motion}))


@pytest.mark.parametrize("family", ["formula", "vehicle"])
def test_a_search_that_time_cuts_short_says_so_and_does_not_blame_the_data(family):
    if family == "vehicle":
        table, inputs = PLANTS["slipping_car"].drives(0, 1, 30)[0][::4], ["throttle", "steering"]
    else:
        table, inputs = lab_table("two_wheels"), []
    angles = [x for x in ("heading", "left", "right") if x in table]
    model = nonholo.fit(
        table, angles=angles, inputs=inputs, model=family, max_time=1e-3, verbose=False
    )
    findings = " ".join(model.findings)
    assert "max_time ended the search" in findings
    assert not any(x.determined for x in model.coefficients.values())
    for blame in (
        "record its inputs",
        "library lacks",
        "not white",
        "Check that the inputs",
        "no network",
    ):
        assert blame not in findings


@pytest.mark.parametrize("place", [5e5, -5.4e6])
def test_a_spring_far_from_the_origin_keeps_its_potential(place):
    model = spring(4, place)
    assert_allclose(model.acceleration([place + 1], [0.0], [0.0]), [-4], atol=0.01)
    lagrangian = model.equations()[-1].rhs
    pull = sympy.diff(lagrangian, "x").subs("x", sympy.Float(place + 1))
    assert float(pull) == pytest.approx(-8, abs=0.02)


@pytest.mark.parametrize("per_second", [1e3, 1e9])
def test_times_in_another_unit_are_refused(per_second):
    run = spring_table(4)[: len(T)]
    with pytest.raises(nonholo.InputError, match="Convert t to seconds"):
        spring().forecast(per_second * T, run.x.to_numpy()[:60], u=run.force.to_numpy())


def test_a_vehicle_under_unstable_feedback_ends_with_a_status():
    model, calls = nonholo.load(STORED / "v2" / "models" / "car_with_trailer.ckpt"), []

    def law(t, q, qdot):
        calls.append(t)
        return [5 * np.hypot(*qdot[:2]) + 1, 5 * qdot[2] + 0.1]

    path = model.simulate(np.arange(0, 60, 0.05), q=np.zeros(4), qdot=np.zeros(4), u=law)
    assert path.status in ("diverged", "stalled") and np.isnan(path.q[-1]).all()
    assert len(calls) < len(path.t)  # nothing is left to follow once it has failed


def test_sympy_symbols_keep_their_meaning():
    t, k, k_prime = sympy.Symbol("t"), sympy.Symbol("k"), sympy.Symbol("k'")
    x, force = sympy.Function("x")(t), sympy.Function("force")(t)
    lagrangian, table = x.diff(t) ** 2 / 2 - k * x**2 / 2, spring_table(4)
    physics = nonholo.Physics(lagrangian, [], {x: k_prime * force})
    found = nonholo.fit(table, inputs=["force"], physics=physics, verbose=False).coefficients
    assert_allclose([found["k"].value, found["k_prime"].value], [4, 1], atol=0.01)
    with pytest.raises(nonholo.InputError, match=r"F\(t\) varies in time"):
        unknown = nonholo.Physics(lagrangian, [], {x: sympy.Function("F")(t)})
        nonholo.fit(table, inputs=["force"], physics=unknown, verbose=False)
    for twin in (sympy.Symbol("{k}"), sympy.Dummy("k"), sympy.Symbol("pi")):
        with pytest.raises(nonholo.InputError, match="Rename one"):
            nonholo.Physics(lagrangian + twin * x)


def test_a_power_of_a_power_is_printed_in_brackets(capsys):
    physics = nonholo.Physics("x_dot**2/2 - k*x**2/2", [], {"x": "force + c*sqrt(x**2)"})
    nonholo.fit(spring_table(4), inputs=["force"], physics=physics)
    printed = capsys.readouterr().out
    assert "(x^2)^0.5" in printed or "sqrt(x^2)" in printed
