"""Files as they are really saved all read to one motion, or are refused with their cause."""

import datetime
import io
import zipfile
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import nonholo
from nonholo import InputError

T = np.arange(120) / 50
Q = np.c_[1500 + 900 * np.sin(T), -0.3 * T**2, 0.3 + 3 * T]
WRAPPED = (Q[:, 2] + np.pi) % (2 * np.pi) - np.pi
NAMES = ["x", "y", "heading"]
HEADER = "t,x,y,heading"
ROWS = [",".join(f"{v:.7f}" for v in row) for row in np.c_[T, Q[:, :2], WRAPPED]]


@pytest.fixture
def read(tmp_path):
    def read_lines(lines, **options):
        file = tmp_path / "motion.csv"
        file.write_bytes(lines if isinstance(lines, bytes) else "\n".join(lines).encode())
        return nonholo.read(file, **{"coordinates": NAMES, "angles": ["heading"]} | options)

    return read_lines


def assert_the_motion(recording, rows=slice(None), runs=1):
    assert len(recording.runs) == runs
    for run in recording.runs:
        np.testing.assert_allclose(run.t, T[rows] - T[rows][0], atol=2e-6)
        np.testing.assert_allclose(run.q, Q[rows], atol=2e-6)


CLOCKS = {
    "t": lambda t: f"{t:.2f}",
    "Time (ms)": lambda t: f"{1000 * t:.0f}",
    "timestamp": lambda t: f"{1.7e9 + t:.4f}",
    "stamp": lambda t: str(1_700_000_000_000_000_000 + round(t * 1e9)),
    "datetime": lambda t: f"2026-01-31T09:15:{t:09.6f}Z",
    "Frame": lambda t: f"{7 + 50 * t:.0f}",
}


@settings(
    max_examples=40,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|.", ",,"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from(
        [[], ["Drive 3"], ["# by Zoë", "# 2 wheels", ""], ["Take 7", "", "v 1.2"]]
    ),
    clock=st.sampled_from(list(CLOCKS)),
    order=st.permutations(range(5)),
    case=st.sampled_from([str, str.upper]),
    degrees=st.sampled_from([None, "header", "row"]),
    form=st.sampled_from(["{:.7f}", "{:.9E}"]),
)
def test_any_mix_of_layouts(
    read, marks, encoding, line_end, above, clock, order, case, degrees, form
):
    separator, decimal = marks
    names = [clock, "x", "y", "heading (°)" if degrees == "header" else "heading", "label"]
    table = [[case(name) if name != clock else name for name in names]]
    if degrees == "row":
        table.append(["-" if clock != "t" else "s", "mm", "mm", "deg", "-"])
    for t, x, y, heading in np.c_[T, Q[:, :2], np.degrees(WRAPPED) if degrees else WRAPPED]:
        cells = [CLOCKS[clock](t), *map(form.format, (x, y, heading))]
        table.append([*(cell.replace(".", decimal) for cell in cells), "map"])
    quote = '"' if separator == decimal else ""
    lines = above + [separator.join(quote + row[i] + quote for i in order) for row in table]
    rate = 50 if clock == "Frame" else None
    assert_the_motion(read(line_end.join(lines).encode(encoding), rate=rate))


def test_vicon_ros_and_tum_layouts(read):
    vicon = [
        "\ufeffObjects",
        "50",
        ",,Robot:Robot,,,",
        "Frame,Sub Frame,RZ,TX,TY,TZ",
        ",,rad,mm,mm,mm",
    ]
    vicon += [f"{i + 1},0,{h},{x},{y},140" for i, (x, y, h) in enumerate(Q)]
    assert_the_motion(read(vicon, coordinates=["TX", "TY", "RZ"], angles=["RZ"]))
    poses = np.c_[1.7e9 + T, Q[:, :2], 0 * T, 0 * T, np.sin(Q[:, 2] / 2), np.cos(Q[:, 2] / 2)]
    tum = [
        "# ground truth",
        "# timestamp tx ty qx qy qz qw",
        *(" ".join(map(str, x)) for x in poses),
    ]
    assert_the_motion(read(tum, coordinates=["tx", "ty", "yaw"], angles=["yaw"]))
    assert read(tum, coordinates=None, angles=["yaw"]).coordinates == ["tx", "ty", "yaw"]
    ros = ["%time,f.x,f.y,f.o.x,f.o.y,f.o.z,f.o.w", *(",".join(map(str, x)) for x in poses)]
    assert_the_motion(read(ros, coordinates=["f.x", "f.y", "yaw"], angles=["yaw"]))


def lines_of(*columns):
    return [",".join(map(str, row)) for row in zip(*columns, strict=True)]


@pytest.mark.parametrize(
    "names", ["q_w [],q_x [],q_y [],q_z []", "w_quat,x_quat,y_quat,z_quat", "q[w],q[x],q[y],q[z]"]
)
def test_a_quaternion_by_any_name(read, names):
    turned = np.cos(Q[:, 2] / 2), 0 * T, 0 * T, np.sin(Q[:, 2] / 2)
    lines = [f"t,x,y,{names}", *lines_of(T, *Q.T[:2], *turned)]
    assert_the_motion(read(lines, coordinates=["x", "y", "yaw"], angles=["yaw"]))
    with pytest.raises(InputError, match="Ask for yaw"):
        read(lines)
    about_y = [lines[0], *lines_of(T, *Q.T[:2], *turned[:2], turned[3], 0 * T)]
    with pytest.raises(InputError, match="if y is up, say up=y"):
        read(about_y, coordinates=["x", "y", "yaw"], angles=["yaw"])
    assert_the_motion(read(about_y, coordinates=["x", "y", "yaw"], angles=["yaw"], up="y"))


def test_repeated_names_take_the_name_above_them(read):
    header = ["bodyparts,nose,,tail,,body", "t,x,y,x,y,heading"]
    lines = [*header, *lines_of(T, T, T, *Q.T)]
    names = ["tail x", "tail y", "heading"]
    assert_the_motion(read(lines, coordinates=names))


MIDNIGHT = [f"23:59:{59 + t:06.3f}" if t < 1 else f"00:00:{t - 1:06.3f}" for t in T]
NANOSECONDS = 1_700_000_000 * 10**9 + 20_000_000 * np.arange(120)


@pytest.mark.parametrize(
    ("names", "columns"),
    [
        ("stamp.sec,stamp.nanosec", np.divmod(NANOSECONDS, 10**9)),
        ("unix_time", [1.7e9 + T]),
        ("timeMs", [1000 * T]),
        ("millis", [5000 + 20 * np.arange(120)]),
        ("when", [MIDNIGHT]),
    ],
)
def test_unusual_clocks(read, names, columns):
    lines = [f"{names},x,y,heading", *lines_of(*columns, *Q.T)]
    assert_the_motion(read(lines, coordinates=None))


def test_units_rows_rates_and_short_lines(read):
    spaced = [row.replace(",", " ") for row in ROWS]
    assert_the_motion(read(["t x y heading", "[s] [mm] [mm] [rad]", *spaced]))
    frames = ["x,y,heading", *(row.split(",", 1)[1] for row in ROWS)]
    assert_the_motion(read(["# Baud rate: 115200", "# fps: 50", *["# a note"] * 1200, *frames]))
    lines = [f"{HEADER},conf", *(f"{row},0.9" for row in ROWS)]
    lines[61] = "1.2,5,1,0.9"
    assert_the_motion(read(lines), np.arange(120) != 60)


def test_a_stated_rate_is_not_taken_on_trust(read, tmp_path):
    assert_the_motion(read(["# Sample rate: 50 Hz", HEADER, *COUNTED]))
    frames = ["frame,x,y,heading", *lines_of(range(120), *Q.T)]
    for line in ("Sample rate (kHz): 1", "Sampling rate: 20 ms", "Sampling rate [ms]: 20"):
        with pytest.raises(InputError, match="rate=HZ"):
            read([line, *frames])
    np.savez(tmp_path / "a.npz", positions=Q[:, ::-1], rate=50)
    np.testing.assert_array_equal(nonholo.read(tmp_path / "a.npz").runs[0].q, Q[:, ::-1])
    assert_the_motion(read(ROWS, rate=50))


def test_zeros_for_lost_tracking_go_but_a_start_at_the_origin_stays(read):
    seen = np.arange(120) % 9 != 4
    recording = read([HEADER, *lines_of(T, *(Q.T * seen))])
    assert_the_motion(recording, seen)
    assert "13 rows that jump to a number such as 0" in repr(recording)
    assert len(read([HEADER, *lines_of(T, *(Q - Q[0]).T)]).runs[0].q) == 120


def test_doubtful_columns_get_a_warning_of_their_own(read):
    lines = ["t,x,motor (Nm),yaw", *lines_of(T, *Q.T)]
    warnings = repr(read(lines, coordinates=None, angles=None)).split("\nWarning: ")[1:]
    assert "inputs=[motor]" in warnings[0] and "angles=[yaw]" in warnings[1]


def test_no_column_is_lost_in_silence(read, tmp_path):
    assert "index" in read(["t,thumb,index,heading", *ROWS], coordinates=None).coordinates
    np.savez(tmp_path / "a.npz", t=T, x=T, y=T[1:])
    np.savez(tmp_path / "b.npz", t=T, q=[Q, Q], qdot=Q)
    for name, message in (("a.npz", "one length"), ("b.npz", "does not fit")):
        with pytest.raises(InputError, match=message):
            nonholo.read(tmp_path / name)
    np.savez(tmp_path / "c.npz", t=T, q=[Q, Q], u=Q[:, :1])
    np.testing.assert_array_equal(
        nonholo.read(tmp_path / "c.npz", inputs=["u1"]).runs[1].u, Q[:, :1]
    )
    height = 0.14 + np.random.default_rng(0).normal(0, 1e-4, 120)
    recording = read([f"{HEADER},z", *lines_of(T, *Q.T, height)], coordinates=None)
    assert recording.coordinates == NAMES and "'z', which only jitters" in repr(recording)


def test_a_noisy_angle_is_unwrapped_whatever_its_branch_cut(read):
    noisy = Q[:, 2] + 0.05 * np.sin(1000 * T)
    runs = [np.c_[T, Q[:, :2], (noisy + cut) % (2 * np.pi) - cut] for cut in (0, np.pi)]
    for run in read([HEADER, *(",".join(map(str, row)) for row in np.concatenate(runs))]).runs:
        np.testing.assert_allclose(run.q[:, 2], noisy)


def test_a_coordinate_may_rest_in_the_first_file(tmp_path):
    for name, y in (("a", 0 * T), ("b", T)):
        pd.DataFrame({"t": T, "x": T, "y": y}).to_csv(tmp_path / f"{name}.csv")
    assert nonholo.read(tmp_path).coordinates == ["x", "y"]


def test_no_header(read):
    assert_the_motion(read(ROWS))
    assert_the_motion(read([HEADER, *(f'"{i + 1}",{row}' for i, row in enumerate(ROWS))]))  # R's
    assert_the_motion(read([row.split(",", 1)[1] for row in ROWS], rate=50))
    assert_the_motion(read([f"{row},9" for row in ROWS], columns=["t", *NAMES, "other"]))


def test_repeats_lost_rows_comments_and_footers(read):
    lost = ",".join([ROWS[60].split(",")[0], "", "NaN", ""])
    lines = [
        HEADER,
        *ROWS[:30],
        ROWS[29],
        ROWS[27],
        "",
        "# paused",
        *ROWS[30:60],
        lost,
        *ROWS[61:],
        "End",
    ]
    recording = read(lines)
    assert_the_motion(recording, np.arange(120) != 60)
    assert "dropped 1 rows with missing values" in repr(recording)


def test_several_runs_in_every_way(read, tmp_path):
    assert_the_motion(read([HEADER, *ROWS, HEADER, *ROWS]), runs=2)
    assert_the_motion(read(["\ufeffA drive", HEADER, "s,mm,mm,rad", *ROWS, ""] * 2), runs=2)
    assert_the_motion(
        read([f"{HEADER},run", *(f"{row},{run}" for row in ROWS for run in "ab")]), runs=2
    )
    assert_the_motion(read([HEADER, *ROWS[::-1]]))
    (tmp_path / "other.csv").write_text((tmp_path / "motion.csv").read_text())
    for place in (tmp_path, tmp_path / "*.csv", sorted(tmp_path.iterdir())):
        assert_the_motion(nonholo.read(place, angles=["heading"]), runs=2)
    (tmp_path / "other.csv").write_text("\n".join(["t,x (cm),y,heading", *ROWS]))
    with pytest.raises(InputError, match="has the units"):
        nonholo.read(tmp_path, angles=["heading"])


def test_workbooks_and_arrays(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes, and no data"])
    page, zero = book.create_sheet("Drive"), datetime.datetime(2026, 1, 31)
    for row in (["Drive 3"], [], ["Time", "x", "y", "Heading [deg]"]):
        page.append(row)
    for t, (x, y, heading) in zip(T, Q, strict=True):
        page.append([zero + datetime.timedelta(seconds=t), x, y, np.degrees(heading)])
    book.save(tmp_path / "a.xlsx")
    np.savez(tmp_path / "b.npz", t=T, q=Q, names=NAMES)
    scipy.io.savemat(tmp_path / "c.mat", {"t": T, "q": Q.T, "names": NAMES})
    scipy.io.savemat(tmp_path / "d.mat", {"log": dict(zip(["t", *NAMES], [T, *Q.T], strict=True))})
    np.savez(tmp_path / "e.npz", T=T, Q=Q)
    scipy.io.savemat(tmp_path / "f.mat", {"data": np.c_[T, Q], "mass": 2.0})
    scipy.io.savemat(
        tmp_path / "g.mat", dict(zip(["t", *NAMES, "k"], [T, *Q.T, [1, 2]], strict=True))
    )
    for file in tmp_path.iterdir():
        assert_the_motion(nonholo.read(file, NAMES, ["heading"]))


def test_rates_and_momenta_need_no_time(read):
    names = [pattern.format("x") for pattern in ("{}", "p_{}", "{}_dot", "p_{}_dot")]
    table = pd.DataFrame(np.c_[T, Q], columns=names).to_csv().splitlines()
    (run,) = read(table, coordinates=None, angles=None).runs
    assert run.t is None
    np.testing.assert_allclose(np.c_[run.q, run.p, run.qdot, run.pdot], np.c_[T, Q])


def changed(line, text):
    return [HEADER, *ROWS[: line - 2], text, *ROWS[line - 1 :]]


IN_DEGREES = [",".join(map(str, row)) for row in np.c_[T, Q[:, :2], np.degrees(WRAPPED)]]
COUNTED = [f"{20 * i},{row.split(',', 1)[1]}" for i, row in enumerate(ROWS)]


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ([], {}, "is empty"),
        ([HEADER], {}, "holds no numbers"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(200)), {}, "is not text"),
        (changed(42, "0.8,1,oops,2"), {}, "line 42: 'y' holds 'oops'"),
        (changed(42, "0.8,1,oops,2"), {"coordinates": None}, "line 42: 'y' holds 'oops'"),
        ([HEADER, *ROWS, *lines_of(T + 0.51, *Q.T)], {}, "line 122: time runs backwards"),
        ([HEADER, *ROWS], {"encoding": "utf-9"}, "expected an encoding"),
        ("t,x,y,°\n0,1,2,3".encode("cp1252"), {"encoding": "utf-8"}, "with encoding="),
        (changed(42, "0.8,1,1,2,7"), {}, "line 42: it has more cells"),
        ([HEADER, *ROWS], {"coordinates": ["x", "headng"]}, "Did you mean 'heading'"),
        (["t,x,x,heading", *ROWS], {}, "columns 2 and 3 are all named 'x'"),
        (
            [f"{HEADER},z", *(f"{row},1" for row in ROWS)],
            {"coordinates": [*NAMES, "z"]},
            "'z' never changes",
        ),
        ([HEADER, *IN_DEGREES], {}, r"looks like degrees.*units=\{heading: deg\}"),
        ([HEADER, *COUNTED], {}, "seconds, milliseconds or frames"),
        (["frame,x,y,heading", *COUNTED], {}, "rate=HZ"),
        (["a,x,y,heading", *ROWS], {}, "time=NAME"),
        (["t;x;y;heading", *(f"{i};1,{i}00;2;3" for i in range(1, 9))], {}, "line 2.*decimal=','"),
        (["t,x,y,heading (gon)", *ROWS], {}, "expected rad, mrad, deg or rev"),
        (["t,x (mm),x_dot (m/s),y", *ROWS], {"coordinates": ["x"], "angles": []}, "mm per second"),
        ([HEADER, *(f"{2e8 + 2e4 * i:.0f},{i},{i},0.1" for i in range(50))], {}, "or frames"),
        (["t;x;y;heading", *(f"{i};1.{i}00;99{i};3" for i in range(1, 9))], {}, "or thousands"),
        ([HEADER, *(row.rsplit(",", 1)[0] + "," for row in ROWS)], {}, "'heading' is empty"),
        ([HEADER, *ROWS], {"rate": -1}, "rate=-1"),
        ([HEADER, *ROWS], {"mass": 2}, "Give it to fit"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, lines, options, message):
    with pytest.raises(InputError, match=message):
        read(lines, **options)


def test_the_setting_that_a_message_names_resolves_it(read):
    assert_the_motion(read([HEADER, *IN_DEGREES], units={"heading": "deg"}))
    assert_the_motion(read([HEADER, *COUNTED], units={"t": "ms"}))
    assert_the_motion(read(["a,x,y,heading", *ROWS], time="a"))


def test_an_undeclared_angle_and_a_constant_column_are_pointed_out(read):
    recording = read([f"{HEADER},z", *(f"{row},1" for row in ROWS)], coordinates=None, angles=None)
    assert recording.coordinates == NAMES
    assert "angles=[heading]" in repr(recording) and "'z', which never changes" in repr(recording)


def test_limits_and_damaged_archives(read, tmp_path):
    with pytest.raises(InputError, match="2,001 columns"):
        read([",".join(["1"] * 2001)] * 3)
    with (
        mock.patch("nonholo.reading.table.MAX_ROWS", 50),
        pytest.raises(InputError, match="rows"),
    ):
        read([HEADER, *ROWS])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("q.npy", bytes(10**6))
    for suffix in (".npz", ".xlsx", ".mat"):
        (file := tmp_path / f"big{suffix}").write_bytes(packed.getvalue())
        with (
            mock.patch("nonholo.reading.table.MAX_BYTES", 10**5),
            pytest.raises(InputError, match="unpacked"),
        ):
            nonholo.read(file)
        file.write_bytes(packed.getvalue()[:200])
        with pytest.raises(InputError, match="damaged"):
            nonholo.read(file)
    np.savez(tmp_path / "objects.npz", t=T, q=np.array([{}], object))
    with pytest.raises(InputError, match="npz file of numbers"):
        nonholo.read(tmp_path / "objects.npz")
