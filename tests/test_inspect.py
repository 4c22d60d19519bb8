"""nonholo-inspect: what it says and draws, and that its command reads the same recording."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nonholo.cli import inspect
from nonholo.cli.arguments import mended
from nonholo.cli.composing import compose, plain
from nonholo.cli.quoting import train_command
from nonholo.data.noise_level import noise_levels
from nonholo.data.recording import ColumnRole, Episode, Note, Recording, Role
from nonholo.reading.files import find_files
from nonholo.reading.reader import read_files
from nonholo.report import inspection_figure
from nonholo.report.inspection import describe
from nonholo.settings import ReadSettings, RecordingSettings, parse

AWKWARD = ["a b", "q[0]", "a,b", "%time", "/pose/x", "${x}", "\\${x}", "${", "θ", "it's", '"a"']
AWKWARD += ["C:\\runs\\", "\\\\host\\a", "1e3", "007", "null", "True", "inf", "-y", "a=b", "$HOME"]
AWKWARD += ["{a: b}", "a\\'b", "#", "*.csv", "-inf", "_1"]


def motion(t):
    return np.c_[2 * np.sin(t), np.cos(2 * t), t + np.sin(3 * t)]


def write(file, names=("t", "x", "y", "heading")):
    t = np.arange(200) / 50
    pd.DataFrame(np.c_[t, motion(t)], columns=list(names)).to_csv(file, index=False)


def settings_of(command):
    program, script, *arguments = shlex.split(command)
    assert (program, script) == ("python", "train.py")
    return parse(RecordingSettings, plain(compose("config", *mended(arguments)))["system"])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write("run.csv")

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["nonholo-inspect", *arguments])
        inspect.main()
        return capsys.readouterr().out

    return command


@pytest.mark.parametrize("steps", ["even", "uneven", "gaps and strays", "frozen", "long"])
def test_the_noise_is_found(steps):
    rng, noise = np.random.default_rng(0), np.array([1e-5, 1e-3, 1e-1])
    count = 120_000 if steps == "long" else 4000
    t = np.cumsum(rng.uniform(0.002, 0.04, count) if steps == "uneven" else np.full(count, 0.02))
    if steps == "gaps and strays":
        t += np.cumsum(rng.random(count) < 0.005)
    q = motion(t) + noise * rng.normal(size=(count, 3))
    if steps == "gaps and strays":
        q[::200] += 5
    if steps == "frozen":
        q[1500:] = q[1500]
    assert noise_levels([Episode(t, q)]) == pytest.approx(noise, rel=0.12)


def test_all_that_was_understood_is_said():
    t = np.r_[0:100, 150:201] / 50
    runs = [Episode(x, motion(x) + np.array([5e5, 0, 0]), u=x[:, None]) for x in (t, t[:51])]
    recording = Recording(
        runs,
        ["x", "y", "θ"],
        ["θ"],
        ["motor"],
        {"x": "mm", "θ": "deg", "motor": "V"},
        [Note("'y' is odd", is_warning=True), Note("commas", "a.csv")],
        clock="the column 'stamp'",
        columns=[ColumnRole("frame", Role.IGNORED, "", "counts the rows")],
    )
    text = " ".join(describe(recording).split())
    for expected in [
        "Clock the column 'stamp' 50 Hz for 5 s, in even steps of 20 ms",
        "1 gap, 1.02 s in all; the longest is 1.02 s, at 1.98 s of run 0",
        "2 runs, 202 samples run 0 151 samples 4 s",
        "x mm no 499998.486 500002 ",
        "θ rad yes, read as deg 0 ",
        "motor V 0 4 Left out frame counts the rows",
        "Notes a.csv: commas. Warnings 'y' is odd.",
    ]:
        assert expected in text
    runs[1].t[5] += 0.005
    assert "uneven steps of 15 ms to 25 ms" in describe(recording)


@pytest.mark.parametrize("t", [None, np.zeros(1), np.arange(3.0)])
def test_a_recording_may_lack_times_or_be_short(t):
    q = motion(np.arange(20.0) if t is None else t)
    recording = Recording([Episode(t, q)], ["x", "y", "a"], ["a"])
    assert "unknown" in describe(recording)
    assert len(inspection_figure.overview(recording).axes) == 4


def test_a_long_figure_is_thinned_but_keeps_strays_and_gaps():
    t = np.r_[0:500_000, 600_000:1_100_000] / 1000
    q = motion(t)
    q[123_457, 0] = 9
    figure = inspection_figure.overview(Recording([Episode(t, q)], ["x", "y", "a"], ["a"]))
    above, x = figure.axes[:2]
    assert above.get_aspect() == 1 and len(above.collections) == 1
    for axes, column in ((above, 0), (x, 1)):
        points = axes.lines[0].get_xydata()
        assert len(points) < 50_000 and np.nanmax(points[:, column]) == 9
        assert np.isnan(points[:-1, column]).sum() == 1


def test_any_value_survives_the_shell_and_hydra():
    system = {
        "path": AWKWARD,
        "units": {name: name for name in AWKWARD},
        "markers": {"front": "no, se", "back": "${tail}"},
        "time": "\\\\${t}\\",
        "roles": {"θ": "rate", "a b": "coordinate"},
        "side_by_side": False,
        "decimal": ",",
        "up": "-y",
        "body": "3",
        "rate": 1e-5,
    }
    assert settings_of(train_command(system)).model_dump(include=set(system)) == system


def test_the_printed_command_reads_the_same_recording(run):
    file, names = "v=2 [a,b] 5% ${x} it's θ.csv", ["when", "$\\frac$", "/pose/y", "θ ${a}"]
    write(file, names)
    out = run(file, "system.time=when", "units={'θ ${a}': deg}", "--output", "a b/c.png")
    assert "Figure: a b/c.png" in out
    assert Path("a b/c.png").read_bytes().startswith(b"\x89PNG")
    settings = settings_of(out.splitlines()[-1])
    recording = read_files(find_files(settings.path), settings)
    assert settings.angles == recording.angles == names[3:]
    assert recording.coordinates == names[1:]
    assert out.startswith(describe(recording))


def test_options_are_written_as_for_train():
    places, given = inspect._split(
        [
            *("a.csv", "system=recording", "angles=[θ]", "body=3", "system.up=-y", "b/*.csv"),
            *("markers={front: nose, back: tail}", "--input-path", "u (1).csv", "--rate=50"),
        ]
    )
    assert places == ["a.csv", "b/*.csv"]
    assert given == {
        "angles": ["θ"],
        "body": 3,
        "up": "-y",
        "markers": {"front": "nose", "back": "tail"},
        "input_path": "u (1).csv",
        "rate": 50,
    }


def test_help_explains_every_key(run):
    explained = {line.split()[0] for line in run("--help").splitlines() if len(line.split()) > 2}
    assert explained >= {*ReadSettings.model_fields, "output"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "No file was given"),
        (["absent.csv"], "absent.csv"),
        (["run.csv", "angle=[heading]"], "Did you mean 'angles'?"),
        (["run.csv", "angles=[nothing]"], "nothing"),
        (["run.csv", "angles=x,y"], "a list as in [x,y]"),
        (["run.csv", "--angles"], "has no value"),
        (["run.csv", "units={t"], "Cannot read units="),
        (["run.csv", "time=${absent}"], "absent"),
        (["run.csv", "up=w"], "up='w' is not valid"),
        (["run.csv", "constraints=1"], "Give it to train.py"),
        (["run.csv", "output=run.csv"], "ending in .png"),
        (["run.csv", "output=run.csv/a.png"], "Cannot write"),
    ],
)
def test_bad_input_gets_one_message(run, capsys, arguments, message):
    with pytest.raises(SystemExit) as stopped:
        run(*arguments)
    (line,) = capsys.readouterr().err.splitlines()
    assert stopped.value.code == 2 and message in line


def test_the_command_needs_no_torch(tmp_path):
    write(tmp_path / "run.csv")
    command = [sys.executable, "-X", "importtime", "-m", "nonholo.cli.inspect", "run.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"torch", "lightning", "openpyxl", "scipy.io"}
    assert (tmp_path / "outputs/inspect/run.png").exists()


def test_its_own_figure_is_replaced_and_a_users_picture_is_not(run):
    for _ in range(2):
        run("run.csv", "output=mine.png")
    Path("mine.png").write_bytes(b"a photograph")
    with pytest.raises(SystemExit):
        run("run.csv", "output=mine.png")
    assert Path("mine.png").read_bytes() == b"a photograph"


def test_a_run_folder_may_lie_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert mended(["hydra.run.dir=~/run"]) == [f"hydra.run.dir={tmp_path / 'run'}"]
