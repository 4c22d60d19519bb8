"""Windows' paths on the command line, and terminals that cannot show every sign."""

import contextlib
import io
import sys
from unittest import mock

import numpy as np
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

import nonholo
from nonholo.cli import evaluate as evaluate_cli
from nonholo.cli import train as train_cli
from nonholo.cli.arguments import mended
from nonholo.cli.composing import compose
from nonholo.report.encoding import spelling_out_signs
from tests.support import metrics_of, quick_train, without_figures

PATHS = [
    r"\\server\share\cart.csv",
    r"C:\Program Files (x86)\Tracker\cart.csv",
    r"C:\Users\O'Brien\cart 1.csv",
    r"C:\data\(old)\[1]\cart.csv",
    r"C:\data\ cart.csv",
    "C:\\my runs (2)\\",
    r"D:\données\cart.csv",
    "/data/cart (1, 2).csv",
]


def value_of(argument, *others):
    return compose("evaluate", *mended([argument, *others]))[argument.partition("=")[0]]


@pytest.mark.parametrize("path", PATHS)
def test_a_path_arrives_as_it_was_typed(path):
    assert value_of(f"run={path}") == path
    assert value_of(f"recording=[{path}, b.csv]") == [path, "b.csv"]
    for key in ("system.path", "hydra.sweep.dir", "+system.file", "system_file"):
        argument, _ = mended([f"{key}={path},b.csv", "-m"])
        (override,) = OverridesParser.create().parse_overrides([argument])
        assert [str(getattr(x, "text", x)) for x in override.sweep_iterator()] == [path, "b.csv"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (r"my\ cart\(1\).csv", "my cart(1).csv"),
        (r"\\\\server\\share", r"\\server\share"),
        (r"'\\server\a (1)'", r"\\server\a (1)"),
        (r"C:\runs\${horizon}", r"C:\runs\7"),
    ],
)
def test_hydras_own_escapes_quotes_and_interpolations_keep_their_meaning(typed, meant):
    assert value_of(f"run={typed}", "horizon=7") == meant


def test_a_run_in_a_folder_with_backslashes_and_parentheses(tmp_path):
    folder = tmp_path / r"\\server\Program Files (x86)"
    quick_train(folder, "trainer.max_steps=2")
    assert metrics_of(folder)["steps"] == 2


def printed(action, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    with (
        contextlib.redirect_stdout(stream),
        without_figures(),
    ):
        action()
    assert stream.errors == "strict"
    return stream.buffer.getvalue().decode(encoding)


def printed_by(main, encoding, *arguments):
    with mock.patch.object(sys, "argv", ["nonholo", *arguments]):
        return printed(main, encoding)


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        ("ascii", r"-2*q_dot +/- lambda theta p_dot... h\xf6he \u89d2"),
        ("cp1252", r"-2·q_dot ± lambda theta p_dot… höhe \u89d2"),
        ("utf-8", "−2·q̇ ± λ θ ṗ… höhe 角"),
    ],
)
def test_only_the_signs_that_an_encoding_lacks_are_spelled_out(encoding, expected):
    write = spelling_out_signs()(lambda: print("−2·q̇ ± λ θ ṗ… höhe 角", end=""))
    assert printed(write, encoding) == expected


def test_the_commands_and_fit_print_to_a_narrow_terminal(tmp_path):
    t, file = np.arange(300) / 50, tmp_path / "swing.csv"
    np.savetxt(file, np.c_[t, np.sin(2 * t)], "%.8f", ",", "\n", "t,θ", "", "", "utf-8")
    quick = {"trainer.max_steps": 2, "system.resmooth": False, "model.friction": False}
    quick |= {"conclusions": False}
    arguments = "system=recording", f"system.path={file}", *(f"{k}={x}" for k, x in quick.items())
    sweep = "-m", *arguments, "seed=0,1", f"hydra.sweep.dir={tmp_path}/sweep"
    out = printed_by(train_cli.main, "ascii", *sweep)
    assert "Coordinates: theta." in out and " +/- " in out
    again = f"run={tmp_path}/sweep/0", f"recording={file}"
    assert "theta" in printed_by(evaluate_cli.main, "cp1252", *again)
    out = printed(lambda: nonholo.fit(nonholo.read(file), settings=quick), "cp1252")
    assert "Coordinates: theta." in out
