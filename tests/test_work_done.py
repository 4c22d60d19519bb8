"""The work grows no faster than the job needs. Benchmarks, not tests, time it."""

from itertools import pairwise

import numpy as np

import nonholo
from benchmarks.lab_data import record
from benchmarks.lab_systems import SYSTEMS, LabSystem
from benchmarks.whole_process import chain
from tests.lab import table_of
from tests.support import last_checkpoint, metrics_of, quick_train


def test_a_wide_chain_gets_its_masses_and_springs_and_nothing_else():
    system = chain(8)
    model = nonholo.fit(record(system, 0, 2e-3), verbose=False)
    terms = [f"{x}{power}" for x in system.names for power in ("_dot^2", "^2")]
    terms += [f"{a} {b}" for a, b in pairwise(system.names)]
    assert {*model.coefficients} == {f"L: {x}" for x in terms}
    assert system.error(model.acceleration) < 1e-3


def test_a_driven_system_without_its_input_gets_its_verdict_without_networks():
    motion = SYSTEMS["cart_pole"].motion(0)
    q = SYSTEMS["cart_pole"].measured(motion, 2e-3, 0)
    t, run = np.tile(motion.t, len(q)), np.repeat(range(len(q)), len(motion.t))
    model = nonholo.fit(t, np.concatenate(q), run=run, angles=[1], verbose=False)
    said = " ".join(model.findings)
    assert "no network could learn it" in said and "name it with inputs=" in said


def test_a_model_that_the_noise_drowns_is_only_polished(tmp_path):
    quick_train(tmp_path, "system=particle", "noise=on", "system.samples.train=10000")
    progress = last_checkpoint(tmp_path).progress
    assert progress.step == progress.stage_step + 1000
    assert metrics_of(tmp_path)["force_error"] < 5e-3


def test_pendulums_in_a_row_get_their_torsion_springs_and_no_doubt_of_their_unit():
    names = [f"a{k}" for k in range(8)]
    own = (f"{1 + k / 10}*({x}_dot**2/2 + 10*cos({x}))" for k, x in enumerate(names))
    springs = (f"2*({a} - {b})**2" for a, b in pairwise(names))
    lagrangian, names = f"{' + '.join(own)} - {' - '.join(springs)}", " ".join(names)
    system = LabSystem(names, lagrangian, [1.0] * 16, angles=names)
    motion = system.motion(0, seconds=4)
    table = table_of(system, motion, 1e-3)
    model = nonholo.fit(table, angles=system.names, verbose=False)
    assert system.error(model.acceleration) < 1e-3
    assert not any("Warning" in x for x in model.findings)
