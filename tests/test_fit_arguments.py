"""What `read` and `fit` make of their arguments, up to where training would start."""

import datetime
import shutil
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import nonholo
from nonholo import InputError
from nonholo.cli.composing import settings_with
from nonholo.stages.family_choice import with_network_family
from tests.support import ROOT, assert_refused, evaluate, settings_for

T = np.arange(200) / 50
Q = np.c_[np.sin(T), np.cos(2 * T)]


def recording_of(*data, **arguments):
    with (
        mock.patch("nonholo.pipeline.prepare", side_effect=InterruptedError) as prepare,
        pytest.raises(InterruptedError),
    ):
        nonholo.fit(*data, **arguments)
    return prepare.call_args.args[1]


def test_auto_takes_the_steps_of_the_family_that_it_picks():
    def steps(family):
        return settings_for(f"model={family}").model.steps

    recorded = settings_with({"system": "recording"})
    assert steps("three_network") not in (steps("lagrangian"), steps("mechanical"))
    assert settings_for("system=disk").step_budget == steps("three_network")
    assert settings_for("system=double_pendulum").step_budget == steps("lagrangian")
    assert with_network_family(recorded, "qdot").step_budget == steps("lagrangian")
    assert with_network_family(recorded, "p").step_budget == steps("mechanical")
    assert settings_for("system=double_pendulum", "model.steps=18000").step_budget == 18000


@pytest.mark.parametrize(
    "t",
    [
        0.02,
        np.array([0.02]),
        np.timedelta64(20, "ms"),
        np.timedelta64(20_000_000, "ns"),
        datetime.timedelta(milliseconds=20),
        pd.Timedelta("20ms"),
        np.arange(200) * np.timedelta64(20, "ms"),
    ],
)
def test_a_time_step_stands_for_the_times(t):
    (episode,) = recording_of(t, Q).runs
    np.testing.assert_allclose(episode.t, T)
    np.testing.assert_array_equal(episode.q, Q)


def test_a_time_step_serves_every_episode():
    stacked = recording_of(t=0.02, q=Q.reshape(2, 100, 2))
    labelled = recording_of(0.02, Q, run=np.repeat([7, 8], 100))
    for recording in (stacked, labelled):
        np.testing.assert_allclose([x.t for x in recording.runs], [T[:100]] * 2, atol=1e-12)


@pytest.mark.parametrize(
    ("data", "named", "message"),
    [
        *(((t, Q), {}, "or a time step above 0") for t in (50, 0, -0.02, np.nan, "0.02", True)),
        ((Q, 0.02), {}, "The time comes first"),
        ((), {"q": Q, "dt": 0.02}, "Give the time step as t="),
        ((T, Q), {"coordinates": ["t", "y"]}, "'t' names a coordinate and an array"),
        ((T, Q), {"coordinates": ["run", "y"], "run": T > 2}, "'run' names a coordinate and"),
    ],
)
def test_unclear_times_and_names_are_refused(data, named, message):
    with pytest.raises(InputError, match=message):
        nonholo.fit(*data, **named)


@pytest.mark.parametrize("name", ["trial", "run", "run_id", "time", "stamp", "frame", "index"])
def test_a_named_column_is_not_taken_for_the_time_or_the_runs(tmp_path, name):
    file = tmp_path / "motion.csv"
    pd.DataFrame(Q, columns=[name, "y"]).to_csv(file, index=False)
    for recording in (
        nonholo.read(file, coordinates=[name, "y"], rate=50),
        recording_of(T, Q, coordinates=[name, "y"]),
    ):
        (episode,) = recording.runs
        assert recording.coordinates == [name, "y"]
        np.testing.assert_allclose(np.c_[episode.t, episode.q], np.c_[T, Q], atol=1e-12)
    driven = nonholo.read(file, coordinates=["y"], inputs=[name], rate=50)
    np.testing.assert_allclose(driven.runs[0].u, Q[:, :1], atol=1e-12)


def test_a_wrong_reading_key_is_named_as_it_was_given(tmp_path):
    (file := tmp_path / "motion.csv").touch()
    with pytest.raises(InputError, match=r"^rate=-1 is not valid: expected greater than 0"):
        nonholo.read(file, rate=-1)
    with pytest.raises(InputError, match=r"^decimal=';' is not valid"):
        nonholo.read(file, decimal=";")
    run = shutil.copytree(ROOT / "tests" / "stored_runs" / "v1" / "recording", tmp_path / "run")
    request = f"run={run}", f"recording={file}"
    assert_refused(evaluate(*request, "reading={rate: -1}"), "error: reading.rate=-1 is not valid")
