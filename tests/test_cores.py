"""Work that is shared between cores, and the clock of a run."""

import os
import threading
from signal import SIGINT, raise_signal
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nonholo
from benchmarks.lab_systems import SYSTEMS
from nonholo import cores, watch
from nonholo.equations.evaluator import MANY, WIDEST, Evaluator
from nonholo.equations.parsing import parsed
from nonholo.equations.symbols import column, symbolic, variables
from nonholo.estimation.banded import FEW_COLUMNS, Group, Solution
from nonholo.estimation.splines import WIDTH, SplineSpace
from tests.lab import fit_table, lab_model, lab_table
from tests.support import train


@pytest.mark.parametrize("columns", [1, 3, 6])
def test_blocks_solve_as_dense_algebra_does(columns):
    random, space = np.random.default_rng(columns), SplineSpace([(0, 1), (0, 0.3), (2, 4)], 0.1)
    # In bursts, so that blocks hold unlike numbers of points, or none.
    bursts = space.at([np.sort(random.uniform(a, b, 40)) for a, b in [(0, 0.1), (0, 0.3), (3, 4)]])
    groups = []
    for points in (bursts, space.collocation(0)):
        local = random.normal(size=(len(points), 2 * columns, WIDTH * columns))
        groups.append(Group(points, np.zeros(local.shape[:2]), local, 1, columns))
    dense = np.vstack([groups[0].jacobian.toarray(), groups[1].jacobian.toarray() / 2])
    right = random.normal(size=(dense.shape[1], FEW_COLUMNS + 1))
    solved = Solution(groups, np.array([1.0, 2.0])).solver_for(right.shape[1])(right)
    assert_allclose(dense.T @ dense @ solved, right, atol=1e-8)


@pytest.mark.parametrize("count", [MANY - 1, MANY, 2 * WIDEST + 1])
def test_any_number_of_states_gives_the_formula(count):
    q, v = np.random.default_rng(0).normal(size=(count, 2)), np.array([0.3])
    texts = "sin(q0)*abs(q1) + v0", "2", "max(q0, q1)**3"
    outputs = column(symbolic(parsed(x)) for x in texts)
    found = Evaluator.of([variables("q", 2), variables("v", 1)], outputs)(q, v)
    expected = np.sin(q[:, 0]) * np.abs(q[:, 1]) + 0.3, np.full(count, 2), q.max(1) ** 3
    assert_allclose(found.T, expected, atol=1e-14)


def test_one_core_finds_the_same_model_as_two():
    with mock.patch.object(cores, "CORES", 1):
        alone = fit_table(SYSTEMS["rubbing_sleigh"], lab_table("rubbing_sleigh"))
    assert [*alone.coefficients.items()] == [*lab_model("rubbing_sleigh").coefficients.items()]


@pytest.fixture
def forking():
    """The workers of pytest have threads, beside which there would be no fork."""
    with mock.patch("threading.enumerate", lambda: [threading.current_thread()]):
        yield


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_fork_that_dies_loses_no_piece(forking):
    parent = os.getpid()

    def square(number):
        if os.getpid() != parent:
            os._exit(1)
        return number**2

    assert cores.in_processes(lambda x: x**2, range(7)) == [0, 1, 4, 9, 16, 25, 36]
    assert cores.in_processes(square, range(7)) == [0, 1, 4, 9, 16, 25, 36]
    with pytest.raises(ZeroDivisionError):
        cores.in_processes(lambda x: 1 / x, [1, 2, 0])


def test_progress_comes_during_one_long_step():
    lines, heard = [], threading.Event()
    with (
        mock.patch.object(watch, "LINE_SECONDS", 0.01),
        watch.watching(lambda line: (lines.append(line), heard.set())),
    ):
        watch.doing("Solving")
        assert heard.wait(60)
    assert lines[0].endswith(" s  Solving")
    assert not any(isinstance(x, watch.Watch) for x in threading.enumerate())


def test_a_time_limit_ends_with_its_run():
    system, table = SYSTEMS["cart_pole"], lab_table("cart_pole")
    hurried = fit_table(system, table, max_time=1e-3)
    assert hurried.family == "formula" and "max_time ended" in " ".join(hurried.findings)
    assert not any(x.determined for x in hurried.coefficients.values())
    assert watch.has_time() and not watch.was_cut_short()


def test_a_search_without_a_model_in_time_blames_the_limit():
    def fails_late(*_):
        watch.has_time()
        raise nonholo.InputError("No formula fits.")

    with (
        mock.patch("nonholo.stages.discovering.planned", fails_late),
        pytest.raises(nonholo.InputError, match=r"max_time=0.001 ended the search"),
    ):
        fit_table(SYSTEMS["cart_pole"], lab_table("cart_pole"), max_time=1e-3)


def test_a_stop_in_the_search_offers_no_run_to_resume(tmp_path):
    lab_table("cart_pole").to_csv(file := tmp_path / "runs.csv", index=False)
    with mock.patch("nonholo.stages.discovering.planned", lambda *_: raise_signal(SIGINT)):
        outcome = train(tmp_path / "run", "system=recording", f"system.path={file}")
    assert outcome.status == 130 and "Start it again" in outcome.err and "resume" not in outcome.err
