"""Tables with several clocks, or with one that wraps, read to the true times."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

import nonholo
from tests.drive import ANGLE, JITTER, PLAIN, POSE, ROWS, T, X, assert_the_motion


@pytest.mark.parametrize(
    "steady",
    [{"sensor_time": T + 5}, {"device_timestamp": 20_000 * ROWS + 777}, {"cam (ms)": 1e3 * T}],
    ids=lambda column: next(iter(column)),
)
def test_a_steady_clock_is_preferred_to_a_jittery_one(read, steady):
    assert_the_motion(read(pd.DataFrame({"time": T + JITTER} | steady | POSE), **ANGLE))


def test_a_countdown_is_no_clock(read):
    assert_the_motion(read(PLAIN.assign(t=T + JITTER, time_left=9 - T), **ANGLE), time_error=0.01)


def test_an_uneven_clock_that_fits_the_motion_stays(read):
    t = T + JITTER
    table = pd.DataFrame({"time": t, "planned_time": T, "loop_time": JITTER, "x": np.sin(3 * t)})
    np.testing.assert_allclose(read(table).runs[0].t, t - t[0], atol=1e-9)


@pytest.mark.parametrize(
    "clock",
    [
        {"t": (58 + T) % 60},
        {"t": (7.5 + T) % 10},
        {"millis": (64_000 + 20 * ROWS) % 2**16},
        {"t (us)": (2**31 - 10**6 + 20_000 * ROWS + 2**31) % 2**32 - 2**31},
        {"time": [f"{int(s // 60):02}:{s % 60:06.3f}" for s in (3598 + T) % 3600]},
    ],
    ids=["minute", "ten", "16 bits", "signed", "hour"],
)
def test_a_clock_that_wraps_gives_one_run(read, clock):
    assert_the_motion(read(pd.DataFrame(clock | POSE), **ANGLE))


def test_runs_of_a_round_length_stay_apart(read):
    assert len(read(pd.concat([PLAIN.assign(t=15 * T)] * 2), **ANGLE).runs) == 2


@pytest.mark.parametrize("disorder", ["shuffled", "halves swapped"])
def test_rows_in_any_order_are_sorted_within_their_runs(read, disorder):
    table = pd.concat([PLAIN.assign(run=k, x=X + k) for k in range(3)])
    swapped = pd.concat([table[table.t >= 2], table[table.t < 2]])
    table = table.sample(frac=1, random_state=0) if disorder == "shuffled" else swapped
    runs = read(table, **ANGLE).runs
    np.testing.assert_allclose([run.q[:, 0] for run in runs], [X, X + 1, X + 2])


SIMULATED = np.arange(1500) / 50
WALLS = {
    "slow": SIMULATED / 0.8,
    "fast": SIMULATED / 3,
    "varying": 1.5 * SIMULATED + 2 * np.sin(SIMULATED / 5),
    "paused": SIMULATED + 0.09 * (SIMULATED // 2),
}


def nanoseconds(seconds, start=0):
    return start * 10**9 + np.rint(seconds * 1e9).astype(np.int64)


@pytest.mark.parametrize("tick", [1, 5], ids=["fine stamps", "clock of 10 Hz"])
@pytest.mark.parametrize("wall", WALLS.values(), ids=WALLS)
def test_a_simulation_keeps_its_own_time(tmp_path, wall, tick):
    """The command is the simulated time at which it was sent."""
    jitter = np.random.default_rng(0).uniform(0, 0.002, len(wall))
    stamps = nanoseconds(np.arange(len(wall)) // tick * tick / 50, 5)
    poses = {"%time": nanoseconds(wall + jitter, 1_700_000_000), "field.header.stamp": stamps}
    poses = pd.DataFrame(poses | {"field.x": SIMULATED**2})
    sent = pd.DataFrame({"%time": nanoseconds(wall, 1_700_000_000), "field.linear.x": SIMULATED})
    sent.to_csv(file := tmp_path / "sent.csv", index=False)
    together = pd.concat([poses.astype(object), sent.astype(object)]).sort_values("%time")
    for table, log in ((poses, file), (together, None)):
        (run,) = nonholo.read(table, inputs=["linear.x"], input_path=log).runs
        true = np.sqrt(run.q[:, 0])
        assert len(true) > 1480 and np.abs(run.u[:, 0] - true).max() < 0.05
        assert np.std(run.t - true) < (1e-6 if tick == 1 else 0.025)


def test_messages_that_are_sent_twice_keep_their_stamps(read):
    table = pd.DataFrame({"header.stamp": T + 5} | POSE).iloc[ROWS.repeat(2)]
    assert_the_motion(read(table.assign(time=100 + np.arange(400) / 100), **ANGLE))


@pytest.mark.parametrize(
    "zero", [datetime.datetime(2026, 1, 31, 9), datetime.timedelta()], ids=["dates", "durations"]
)
def test_excel_keeps_what_is_below_a_millisecond(tmp_path, zero):
    book = openpyxl.Workbook()
    book.active.append(["Time", "x"])
    for t, x in zip(T / 60, X, strict=True):
        book.active.append([zero + datetime.timedelta(seconds=t), x])
    book.save(tmp_path / "a.xlsx")
    old = xlwt.Workbook()
    page, style = old.add_sheet("Drive"), xlwt.easyxf(num_format_str="hh:mm:ss.000")
    for row, (t, x) in enumerate(zip(T / 60, X, strict=True)):
        page.write(row, 0, t / 86400 + (46053 if zero else 0), style)
        page.write(row, 1, x)
    old.save(tmp_path / "b.xls")
    for file in tmp_path.iterdir():
        np.testing.assert_allclose(nonholo.read(file).runs[0].t, T / 60, atol=3e-6)
