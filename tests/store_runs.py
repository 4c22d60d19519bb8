"""Stores the small runs that the present format version lacks: python -m tests.store_runs

A folder that exists is never touched.
"""

import json
import shutil
import signal
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml

import nonholo
from benchmarks.body_plants import PLANTS as BODIES
from benchmarks.body_plants import noisy, table_of
from benchmarks.sensors import CASES
from benchmarks.vehicle_plants import PLANTS
from benchmarks.wheeled_plants import balancing_robot
from nonholo.storage.archive import FORMAT_VERSION
from tests.lab import lab_table
from tests.support import ROOT, metrics_of, stopping_when, train
from tests.test_recordings import NARROW, recording_arguments, write_drive

MOTOR, BALANCING, BALL = CASES["motor"], balancing_robot(), BODIES["chaplygin_ball"]
STORED = ROOT / "tests" / "stored_runs"
TINY = [
    *(
        f"system.samples.{name}={count}"
        for name, count in [("train", 300), ("validation", 20), ("test", 20)]
    ),
    "system.horizon=0.2",
    *NARROW,
]
DRIVE = [*recording_arguments("drive.csv"), *NARROW]
RAIL = ["system=recording", "system.path=rail.csv", *NARROW]
# So that another processor's rounding does not change the course of a resumed run.
REPEATABLE = ["optimizer=adam", "trainer.precision=64", "conclusions=false"]
RUNS = {
    "three_network": [*TINY, "noise=on", "model.multipliers.width=4", "trainer.max_steps=100"],
    "mechanical": [
        *TINY,
        *("system=disk", "model=mechanical", "optimizer=adam", "trainer.max_steps=5000"),
    ],
    "lagrangian": [
        *TINY,
        *("system=robot", "system.drag=1", "model.friction=true", "trainer.max_steps=100"),
    ],
    "lnn": [*TINY, "system=double_pendulum", "model=lnn", "loss=next_step", "trainer.max_steps=20"],
    "published": [
        *TINY,
        *("model=published", "loss=published", "optimizer=adam", "scheduler=constant"),
        *("model.multipliers.width=4", "trainer.max_steps=20"),
    ],
    "recording": [*DRIVE, "trainer.max_steps=20"],
    "recording_with_mass": [*DRIVE, "system.mass=[2,2,0.1]", "trainer.max_steps=20"],
    "recording_of_a_rail": [*RAIL, "conclusions=false", "trainer.max_steps=20"],
    "formula": [*TINY, "noise=on", "model=formula"],
    "chain": [*TINY, "system=trailers", "model=mechanical", "noise=on", "trainer.max_steps=20"],
    "nonlinear_networks": [*TINY, "system=appell", "model=mechanical", "trainer.max_steps=20"],
    "nonlinear_formula": [*TINY, "system=appell", "model=formula"],
    "formula_of_a_recording": [*recording_arguments("sleigh.csv"), "model=formula"],
    "vehicle": [*recording_arguments("robot.csv"), "system.inputs=[ahead,about]", "model=vehicle"],
    "stated_physics": [
        *recording_arguments("sleigh.csv"),
        "+system.physics.lagrangian='(x_dot**2 + y_dot**2)/2 + I/2*heading_dot**2 + a*x'",
        *(
            f"+system.physics.forces.{x}='-c*{f}(heading)*(cos(heading)*x_dot+sin(heading)*y_dot)'"
            for x, f in (("x", "cos"), ("y", "sin"))
        ),
        "+system.physics.rest=network",
    ],
    "sensors": [
        "system=recording",
        "system.path=motor.csv",
        "system.inputs=[volts]",
        "system.physics=motor.yaml",
    ],
    "body": ["system=recording", "system.path=ball.csv"],
    "robot": [
        "system=recording",
        "system.path=balancing.csv",
        "system.inputs=[left,right]",
        "system.physics=balancing.yaml",
    ],
    "stopped_in_search": [
        *TINY,
        *REPEATABLE,
        *("model=mechanical", "noise=on", "trainer.max_steps=5000"),
    ],
    "stopped_recording": [
        *("system=recording", "system.path=swing.csv", *NARROW),
        *REPEATABLE,
        *("model=lagrangian", "model.friction=false", "trainer.max_steps=3000"),
    ],
}


def in_mid_trial(progress):
    search = progress.search
    return bool(search.incumbent) and len(search.losses) >= 5


def late_in_training(progress):
    return progress.step >= 2700


STOPS = {"stopped_in_search": in_mid_trial, "stopped_recording": late_in_training}


def write_runs(file, t, runs, names):
    tables = [pd.DataFrame(q, columns=names).assign(t=t, run=run) for run, q in enumerate(runs)]
    pd.concat(tables).to_csv(file, index=False, float_format="%.8g")


def write_rail(file):
    """Only constraints of a high degree follow its waves."""
    t, starts = np.arange(60) / 20, np.random.default_rng(0).uniform(-2, 2, (14, 2))
    along = [start + speed * np.sin(t) for start, speed in starts]
    write_runs(file, t, [np.c_[x, 0.3 * np.sin(2 * x)] for x in along], ["x", "y"])


def write_swing(file):
    """Jittery, so that the second smoothing is of help."""
    t, random = np.arange(200) / 50, np.random.default_rng(0)
    runs = [
        size * np.cos(3 * t + phase) + random.normal(0, 1e-2, len(t))
        for size, phase in random.uniform([0.2, 0], [0.6, 6], (7, 2))
    ]
    write_runs(file, t, runs, ["x"])


def write_stated(table, physics, file):
    table.to_csv(file, index=False, float_format="%.6g")
    file.with_suffix(".yaml").write_text(yaml.safe_dump(physics))


RECORDINGS = {
    "motor.csv": lambda file: write_stated(MOTOR.table(0)[::2], MOTOR.physics, file),
    "balancing.csv": lambda file: write_stated(
        BALANCING.table(0)[::2], BALANCING.physics(0.2), file
    ),
    "ball.csv": lambda file: table_of(noisy(BALL.poses(0, 4, 1.5), 0)).to_csv(
        file, index=False, float_format="%.5f"
    ),
    "robot.csv": lambda file: (
        PLANTS["differential_drive"].drives(0, 1, 30)[0][::4].round(4).to_csv(file, index=False)
    ),
    "drive.csv": lambda file: write_drive(file, seed=0, names=["x", "y", "heading"]),
    "rail.csv": write_rail,
    "swing.csv": write_swing,
    "sleigh.csv": lambda file: lab_table("rubbing_sleigh").to_csv(
        file, index=False, float_format="%.6g"
    ),
}


def forget_paths(folder):
    """Where the recording lay is of no use to anyone else."""

    def relative(texts):
        return [text.replace(f"{folder}/", "") for text in texts]

    for file in folder.glob("checkpoints/*.ckpt"):
        contents = torch.load(file)
        if path := contents["settings"]["system"].get("path"):
            contents["settings"]["system"]["path"] = relative(path)
            torch.save(contents, file)
            contents = torch.load(folder / "reference.pt")
            contents["description"] = relative(contents["description"])
            torch.save(contents, folder / "reference.pt")
    for file in folder.glob(".hydra/*.yaml"):
        file.write_text(file.read_text().replace(f"{folder}/", ""))


def train_in(folder, arguments):
    """A recording lies beside its run."""
    folder.mkdir()
    for name, write in RECORDINGS.items():
        if f"system.path={name}" in arguments:
            write(folder / name)
    with chdir(folder):
        return train(folder, *arguments, figures=False)


def outputs_of(path):
    model = nonholo.load(path)
    q, p = np.random.default_rng(0).uniform(0.3, 0.5, (2, len(model.coordinates))).tolist()
    u = {"u": [0.1] * len(model.inputs)} if model.inputs else {}
    state = {"q": q, "p" if model.family in ("three_network", "mechanical") else "qdot": p}
    calls = {
        "energy": state,
        "constraint_force": state | u,
        "acceleration": {"q": q, "qdot": p} | u,
        "constraints": {"q": q} | ({"qdot": p} if model._dynamics.nonlinear_constraints else {}),
    }
    if model.family != "three_network":
        calls["simulate"] = {"t": [0, 0.02, 0.04], **state, **u, "method": "rk4"}
    return [
        {"method": method, "arguments": arguments, "result": result_of(model, method, arguments)}
        for method, arguments in calls.items()
    ]


def result_of(model, method, arguments):
    """As one array: A beside b, and a trajectory's q beside its velocities."""
    result = getattr(model, method)(**arguments)
    if method == "constraints":
        result = np.c_[result]
    elif method == "simulate":
        result = np.c_[result.q, result.qdot]
    return np.array(result).tolist()


def ending_of(folder):
    """What a resumed run must have in common with an unbroken one."""
    progress = torch.load(folder / "checkpoints" / "last.ckpt")["progress"]
    return {
        "symmetries": nonholo.load(folder).symmetries,
        "steps": metrics_of(folder)["steps"],
        "search_losses": progress["search"]["losses"],
        "val_loss": metrics_of(folder)["val_loss"],
    }


def write_json(file, contents):
    file.write_text(json.dumps(contents) + "\n")


def make_run(name, scratch):
    folder = scratch / name
    outcome = train_in(folder, RUNS[name])
    assert outcome.status == 0, outcome.err
    if name in STOPS:
        unbroken = ending_of(folder)
        shutil.rmtree(folder)
        with stopping_when(STOPS[name]):
            assert train_in(folder, RUNS[name]).status == 128 + signal.SIGTERM
        write_json(folder / "unbroken.json", unbroken)
    forget_paths(folder)
    for unneeded in ("tensorboard", "figures"):
        shutil.rmtree(folder / unneeded, ignore_errors=True)
    for unneeded in (".hydra/hydra.yaml", "report.html", "forecast.csv", ".lock"):
        (folder / unneeded).unlink(missing_ok=True)
    write_json(folder / "outputs.json", outputs_of(folder))
    return folder


GEARS = """
from dataclasses import dataclass

from nonholo import System, matrix, vector


@dataclass(kw_only=True)
class Gears(System):
    coordinates = angles = tuple(f"a{index}" for index in range(12))

    def energy(self, q, p):
        return p.square().sum(-1) / 2 - q[..., 0].cos()

    def constraints(self, q):
        return matrix([[1, q[..., 2].cos(), *[0] * 10]], q), vector([0], q)
"""


def make_saved_model(name, scratch):
    """Twelve angles are too many for constraints of degree two. Their run would be large."""
    variables = [f"{kind}a{index}" for kind in ("", "p_") for index in range(12)]
    system = {
        "name": "gears",
        "_target_": "gears.Gears",
        "samples": {"train": 300, "validation": 20, "test": 20},
        "box": {variable: [-3, 3] for variable in variables},
        "start": dict.fromkeys(variables, 0.0),
        "horizon": 0.01,
    }
    (scratch / "system").mkdir()
    (scratch / "system" / "gears.yaml").write_text(yaml.safe_dump(system))
    (scratch / "gears.py").write_text(GEARS)
    arguments = [f"--config-dir={scratch}", "system=gears", "model=mechanical", *NARROW]
    outcome = train_in(scratch / "run", [*arguments, *REPEATABLE, "trainer.max_steps=20"])
    assert outcome.status == 0, outcome.err
    (folder := scratch / name).mkdir()
    nonholo.load(scratch / "run").save(file := folder / "model.ckpt")
    contents = torch.load(file)
    contents["settings"]["system"]["file"] = "gears.py"
    torch.save(contents, file)
    write_json(folder / "outputs.json", outputs_of(file))
    return folder


MAKERS = {"many_coordinates": make_saved_model} | dict.fromkeys(RUNS, make_run)
# The kinds whose contents changed with the present format. The others stand in an earlier one.
RENEWED = {
    "three_network",
    "formula",
    "formula_of_a_recording",
    "stated_physics",
    "vehicle",
    "nonlinear_formula",
    "stopped_recording",
}


def main():
    version = STORED / f"v{FORMAT_VERSION}"
    version.mkdir(exist_ok=True)
    for name, make in MAKERS.items():
        stored = (version / name).exists() if name in RENEWED else any(STORED.glob(f"v*/{name}"))
        if stored:
            continue
        # Made elsewhere, so that a failure leaves no half of a run to pass for a stored one.
        with tempfile.TemporaryDirectory() as temporary:
            folder = make(name, scratch := Path(temporary).resolve())
            for file in filter(Path.is_file, folder.rglob("*")):
                assert not any(bytes(place) in file.read_bytes() for place in (scratch, ROOT)), file
            shutil.move(folder, version / name)
        print(f"Stored {version.name}/{name}", flush=True)


if __name__ == "__main__":
    main()
