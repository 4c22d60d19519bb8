"""Which columns are coordinates: rates are none, and runs side by side are runs."""

import pickle

import numpy as np
import pandas as pd
import pytest

import nonholo
from nonholo import InputError
from nonholo.data.recording import Role
from tests.drive import ANGLE, PLAIN, T, X, Y, lines

LONG = np.arange(600) / 20
NOISE = np.random.default_rng(0).normal(0, 2e-3, len(LONG))


def swing(frequency):
    return np.exp(-0.01 * LONG) * np.cos(frequency * LONG)


WANDERING = np.sin(1.3 * LONG) + 0.5 * np.sin(3.1 * LONG + 1) + 0.8 * np.sin(0.4 * LONG)
TREATMENTS = {
    "exact": lambda rate: rate,
    "averaged": lambda rate: rate.rolling(13, center=True).mean(),
    "trailing": lambda rate: rate.rolling(7).mean(),
    "filtered": lambda rate: rate.ewm(alpha=0.25).mean(),
    "late": lambda rate: rate.shift(3),
    "in degrees": np.degrees,
    "in thousands": lambda rate: rate / 1000,
}


@pytest.mark.parametrize("path", [swing(1), swing(3.3), WANDERING], ids=["1", "3.3", "wandering"])
@pytest.mark.parametrize("treated", TREATMENTS.values(), ids=TREATMENTS)
def test_a_rate_is_known_by_its_values(path, treated):
    rate = treated(pd.Series(np.gradient(path + NOISE, LONG)))
    recording = nonholo.read(pd.DataFrame({"t": LONG, "b": rate, "x": path + NOISE}))
    assert recording.coordinates == ["x"]
    assert (recording.columns[1].role, recording.columns[1].rate_of) == (Role.RATE, "x")


def test_rates_of_wrapped_angles_in_shuffled_runs():
    angle = 4 * WANDERING
    run = pd.DataFrame({"t": LONG, "o": angle % (2 * np.pi), "w": np.gradient(angle, LONG)})
    run["c"] = np.gradient(run["w"], LONG)
    table = pd.concat([run.assign(run=1), run.assign(run=2)]).sample(frac=1, random_state=0)
    assert nonholo.read(table, angles=["o"]).coordinates == ["o"]


@pytest.mark.parametrize(
    "names", ["v_{x} v_{y}", "vx1 vy1", "v a", "p_{x} θ_{v}", "ẋ y'", "dx/dt yDot", "v1 v2"]
)
def test_a_rate_is_known_by_its_name(read, names):
    table = PLAIN.assign(**dict(zip(names.split(), [X**2, Y**2], strict=True)))
    assert read(table, **ANGLE).coordinates == ["x", "y", "heading"]


@pytest.mark.parametrize(
    "columns",
    [
        {"a": np.cos(LONG), "b": np.sin(LONG)},  # a circle at 1 rad/s, or a swing and its rate
        {"a": 4.2 * np.gradient(WANDERING, LONG), "b": WANDERING},
    ],
)
def test_what_may_be_a_rate_or_a_position_is_refused(columns):
    table = pd.DataFrame({"t": LONG} | columns)
    with pytest.raises(InputError, match=r"'a' moves as the rate of 'b'.*roles="):
        nonholo.read(table)
    assert nonholo.read(table, roles={"a": "rate"}).coordinates == ["b"]
    assert nonholo.read(table, roles={"a": "coordinate"}).coordinates == ["a", "b"]


@pytest.mark.parametrize(
    "columns",
    [
        {"x": np.cos(LONG), "y": np.sin(LONG)},
        {"q1": np.cos(LONG), "q2": np.sin(LONG)},
        {"a": np.cos(1.4 * LONG), "b": np.sin(1.4 * LONG)},
        {"a": 2 * np.cos(5 * LONG), "b": np.sin(5 * LONG)},
        {"a": swing(1) + swing(1.2), "b": swing(1) - swing(1.2)},
    ],
)
def test_positions_that_swing_alike_stay(columns):
    assert nonholo.read(pd.DataFrame({"t": LONG} | columns)).coordinates == list(columns)


def test_every_column_has_a_role_a_unit_and_a_reason(read):
    extra = {"vx (m/s)": np.cos(T), "x_ref": X + 0.1, "tau": Y**2, "score": T / 9, "run": 1}
    recording = read(PLAIN.assign(**extra), inputs=["tau"], **ANGLE)
    roles = "time coordinate coordinate coordinate rate command input quality run"
    assert [column.role for column in recording.columns] == roles.split()
    rate = recording.columns[4]
    assert (rate.unit, rate.rate_of) == ("m/s", "x") and "velocity" in rate.reason
    assert list(recording.left_out) == ["vx (m/s)", "x_ref", "score"]


def test_notes_are_sentences_that_name_no_folder(tmp_path):
    files = [tmp_path / name for name in ("a/run.csv", "b/run.csv", "b/other.csv")]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        PLAIN.assign(push=T).to_csv(file, index=False)
    recording = nonholo.read(files, inputs=["push"], input_path=files)
    assert {note.source for note in recording.notes} == {"a/run.csv", "b/run.csv", "other.csv"}
    assert tmp_path.name not in repr(recording) + " ".join(recording.notes)
    warning = pickle.loads(pickle.dumps(recording)).warnings[0]
    assert warning.is_warning and warning.startswith("Warning: a/run.csv: 'heading' is read as")


LENGTHS = [200, 190, 120]
RUNS = [(k + 1) * X[:length] for k, length in enumerate(LENGTHS)]


def side_by_side(form, labels, names=("Time (s)", "Position (m)", "Velocity (m/s)"), timed=3):
    """`timed` runs have a time column. Without any, one comes first for all."""
    columns = [] if timed else [pd.Series(T, name=names[0])]
    for place, (label, x) in enumerate(zip(labels, RUNS, strict=True)):
        t = T if timed < 3 else T[: len(x)]
        parts = list(zip(names, (t, x, np.gradient(x)), strict=False))[place >= timed :]
        columns += [pd.Series(v, name=form.format(name=name, label=label)) for name, v in parts]
    return pd.concat(columns, axis=1)


def assert_the_runs(recording):
    assert len(recording.coordinates) == 1
    for run, x in zip(recording.runs, RUNS, strict=True):
        np.testing.assert_allclose(np.c_[run.t, run.q], np.c_[T[: len(x)], x], atol=1e-9)


NUMBERED = ["Run 1", "Run 2", "Run 10"]


@pytest.mark.parametrize(
    "table",
    [
        side_by_side("{label}: {name}", ["Latest", "Run 1", "Run 2"]),
        side_by_side("{label}: {name}", ["heavy", "light", "mass 3"]),
        side_by_side("{label}: {name}", NUMBERED, timed=0),
        side_by_side(
            "{label}:{name}", ["Data Set 1", "Data Set 2", "x"], ["Time(s)", "Angle(rad)"]
        ),
        side_by_side("{label}:{name}", ["Seria 1", "Seria 2", "Seria 3"], ["Czas(s)", "Droga(m)"]),
        side_by_side("{name} {label}", ["Run #1", "Run #2", "Run #3"]),
        side_by_side("{name} {label}", ["Run #1", "Run #2", "Run #3"], timed=1),
        side_by_side("{name} {label}", ["Série n° 1", "Série n° 2", "Série n° 3"], timed=0),
        side_by_side("{name} {label}", ["short", "long", "Monitor Run"]),
        side_by_side("{label} {name}", ["Trial 1", "Trial 2", "Trial 3"], ["t", "(m)"], timed=0),
        side_by_side("{name} ({label})", NUMBERED, ["t", "x", "v"]),
        side_by_side("{name}_{label}", ["trial1", "trial2", "trial3"], ["t", "x"], timed=0),
        side_by_side("{label} {name}", ["Versuch 1", "Versuch 2", "Versuch 3"], ["Zeit", "Weg"]),
    ],
    ids=lambda table: table.columns[1],
)
def test_runs_side_by_side(read, table):
    assert_the_runs(read(table))


def test_runs_under_a_row_of_labels_whose_lines_end_early(read):
    saved = side_by_side("{name}", NUMBERED).to_csv(sep="\t", index=False).splitlines()
    file = ["Run #1\t\t\tRun #2\t\t\tRun #3", *(line.rstrip("\t") for line in saved)]
    assert_the_runs(read(file))
    assert_the_runs(read(file, coordinates=["Position"]))
    np.testing.assert_allclose(read(file, body="run #2").runs[0].q[:, 0], RUNS[1])


@pytest.mark.parametrize("form", ["{name}", "{name}{label}", "{name} {label}", "{label} {name}"])
def test_labels_that_may_be_runs_or_bodies_are_refused(read, form):
    table = side_by_side(form, "ABC" if " " in form else "123", ["time", "x"])
    with pytest.raises(InputError, match="side_by_side=true"):
        read(table)
    assert_the_runs(read(table, side_by_side=True))


def test_bodies_under_one_time_stay_together(read):
    tracker = ["#multi:", "\tmass A\t\tmass B", "t\tx\tv_{x}\tx\tv_{x}"]
    recording = read([*tracker, *lines(T, X, np.cos(T), Y, -0.6 * T, separator="\t")])
    assert recording.coordinates == ["mass A x", "mass B x"]
    table = pd.DataFrame({"t": T, "cart:x": X, "ball:x": Y})
    assert read(table).coordinates == ["cart:x", "ball:x"]
    whole = ["Run 1: Position", "Run 2: Position"]
    assert read(side_by_side("{label}: {name}", NUMBERED), coordinates=whole).coordinates == whole


def test_files_with_one_labelled_run_each(tmp_path):
    table = side_by_side("{name} {label}", NUMBERED)
    for place in range(3):
        table.iloc[:, 3 * place : 3 * place + 3].dropna().to_csv(tmp_path / f"{place}.csv")
    assert_the_runs(nonholo.read(tmp_path))
