"""Files that look sound, but whose plain reading would be wrong."""

import io
import struct

import numpy as np
import pandas as pd
import pytest
import scipy.io

import nonholo
from nonholo import InputError
from tests.drive import (
    ANGLE,
    HEADING,
    JITTER,
    OTHER,
    PLAIN,
    POSE,
    ROWS,
    STAMPS,
    WRAPPED,
    ZEROS,
    T,
    X,
    Y,
    assert_the_motion,
    lines,
)

LOST = np.isin(ROWS, [0, 30, *range(90, 110)])
QUATERNION = np.c_[ZEROS, ZEROS, np.sin(HEADING / 2), np.cos(HEADING / 2)]


def warnings_of(recording):
    return " ".join(recording.warnings)


@pytest.mark.parametrize("filler", [0, -1, -999])
@pytest.mark.parametrize("names", [["x", "y"], ["x", "y", "heading"]])
def test_fillers_are_no_positions(read, filler, names):
    table = PLAIN.copy()
    table.loc[LOST, names] = filler
    assert_the_motion(read(table, **ANGLE), ~LOST)


@pytest.mark.parametrize("name", ["valid", "likelihood", "nose.score"])
def test_poor_rows_go_only_where_they_leave_the_path(read, name):
    table = PLAIN.assign(**{name: 1.0 * ~LOST})
    assert_the_motion(read(table, **ANGLE))
    assert_the_motion(read(table.assign(x=X + 0.7 * LOST), **ANGLE), ~LOST)
    frozen = table.assign(x=table.x.mask(ROWS // 20 == 5).ffill(), **{name: 1 * (ROWS // 20 != 5)})
    frozen["y"] = table.y.mask(ROWS // 20 == 5).ffill()
    assert_the_motion(read(frozen, **ANGLE), ROWS // 20 != 5)


def test_a_straight_run_along_an_axis_is_not_lost(read):
    straight = PLAIN.assign(y=0.0, heading=0.0)
    assert len(read(pd.concat([PLAIN, straight, PLAIN]), **ANGLE).runs) == 3


def test_an_outlier_does_not_make_a_column_jitter(read):
    assert read(PLAIN.assign(x=X + 1e3 * (ROWS == 77)), **ANGLE).coordinates == [*POSE]


@pytest.mark.parametrize(("row", "stamp"), [(0, 0), (199, 4e9)])
def test_a_wild_stamp_at_either_end(read, row, stamp):
    recording = read(PLAIN.assign(t=np.where(row == ROWS, stamp, 1.7e9 + T)), **ANGLE)
    assert_the_motion(recording, row != ROWS)
    assert "far from all others" in warnings_of(recording)


def test_the_gaps_of_an_index_are_kept(read):
    table = PLAIN.drop(columns="t")[~LOST]
    assert_the_motion(nonholo.read(table, rate=50, **ANGLE), ~LOST)
    assert_the_motion(read(table.to_csv().splitlines(), rate=50, **ANGLE), ~LOST)
    halved = PLAIN.drop(columns="t").iloc[ROWS[::2]]
    assert_the_motion(nonholo.read(halved, rate=25, **ANGLE), slice(None, None, 2))


@pytest.mark.parametrize(("ahead", "warns"), [(0, False), (0.4, False), (3, False), (-0.4, True)])
def test_a_robot_whose_clock_is_off(read, ahead, warns):
    stamps = STAMPS + round(ahead * 1e9)
    poses = pd.DataFrame({"%time": STAMPS, "field.header.stamp": stamps} | POSE)
    commands = pd.DataFrame({"%time": STAMPS - 10**7, "field.linear.x": ROWS / 2})
    table = pd.concat([poses.astype(object), commands.astype(object)]).sort_values("%time")
    recording = read(table, inputs=["linear.x"], **ANGLE)
    assert ("0.40 s after their stamps" in warnings_of(recording)) == warns
    if not warns:
        assert_the_motion(recording)
        np.testing.assert_array_equal(recording.runs[0].u[:, 0], ROWS / 2)


@pytest.mark.parametrize("times", [1e3 * T + 0.5, T / 86400])
def test_unlikely_seconds_get_a_warning(read, times):
    assert "is read as seconds" in warnings_of(read(PLAIN.assign(t=times), **ANGLE))


def test_bodies_that_move_together(read):
    near = PLAIN.assign(t=T + 0.007, x=X + 0.06, y=Y + 0.1)
    both = pd.concat([PLAIN.assign(id="01"), near.assign(id="02")]).sort_values("t")
    with pytest.raises(InputError, match="several bodies in 'id'"):
        read(both, **ANGLE)
    assert_the_motion(read(both, body="01", **ANGLE))
    assert "zigzags" in warnings_of(read(both.drop(columns="id"), **ANGLE))


def test_pandas_own_numbers_are_no_bodies(read):
    table = PLAIN.assign(**{f"{name}.1": x for name, x in OTHER.items()})
    with pytest.raises(InputError, match="body=1 may mean either"):
        read(table, body=1, **ANGLE)


def test_two_pose_topics_in_a_table(read):
    own = {f"/{x}/pose/position/{y}": z for x in "ab" for y, z in (("x", X), ("y", Y))}
    with pytest.raises(InputError, match="topics with a pose: /a, /b"):
        read(pd.DataFrame({"__time": T} | own))


def test_a_column_that_says_nothing_is_pointed_out(read):
    assert "also read as positions: 'c'" in warnings_of(read(PLAIN.assign(c=X * Y), **ANGLE))
    assert not warnings_of(read(PLAIN.assign(c=X * Y), angles=["heading", "c"]))


@pytest.mark.parametrize(
    ("names", "order"), [("q1 q2 q3 q4", "0123"), ("q1 q2 q3 q4", "3012"), ("Q0 Qx Qy Qz", "3012")]
)
def test_quaternions_by_number(read, names, order):
    parts = dict(zip(names.split(), QUATERNION.T[[*map(int, order)]], strict=True))
    assert_the_motion(read(PLAIN.drop(columns="heading").assign(**parts)))


def test_a_whole_pose_in_a_cell(read):
    cos, sin = np.cos(HEADING), np.sin(HEADING)
    matrices = np.c_[cos, -sin, ZEROS, X, sin, cos, ZEROS, Y, ZEROS, ZEROS, ZEROS + 1, ZEROS]
    for cells in (np.c_[X, Y, ZEROS, QUATERNION], matrices.reshape(-1, 3, 4)):
        assert_the_motion(read(pd.DataFrame({"t": T, "T": cells.tolist()}), time="t"))


@pytest.mark.parametrize("form", ["{:.9f},{:.9f}", "array('d', [{}, {}])"])
def test_lists_without_plain_brackets(read, form):
    table = pd.DataFrame({"t": T, "position": map(form.format, X, Y), "heading": WRAPPED})
    assert_the_motion(read(table, **ANGLE))


def test_matrices_and_structs_of_matlab(tmp_path):
    file, spare = tmp_path / "log.mat", {"forces": np.c_[X**2, Y**2]}
    for content in ({"pos": np.c_[X, Y], "heading": WRAPPED}, {"pose": POSE}):
        scipy.io.savemat(file, {"t": T} | content | spare)
        recording = nonholo.read(file, **ANGLE)
        assert "forces x" in recording.left_out
        assert sorted(recording.runs[0].q[-1]) == pytest.approx(sorted([X[-1], Y[-1], HEADING[-1]]))


@pytest.mark.parametrize("place", [0, 2, 4])
def test_an_index_without_a_name_anywhere(read, place):
    table = PLAIN.copy()
    table.insert(place, "", ROWS)
    assert_the_motion(read(table, **ANGLE))


MOVE = np.clip(T - 2, 0, 1) ** 2 * (3 - 2 * np.clip(T - 2, 0, 1)) + JITTER / 100
FADING = 1 + np.exp(-4 * T) * np.sin(np.outer([5, 3], T))


@pytest.mark.parametrize(
    "own",
    [
        {"x": MOVE, "y": 2 * MOVE, "score": np.where(abs(T - 2.5) < 0.5, 0.5, 0.9)},
        {"x": X + (ROWS == 150), "y": Y, "score": np.where(ROWS < 150, 0.1, 0.9)},
        {"x": FADING[0], "y": FADING[1]},
        {"x": (100 * MOVE).round(), "y": 100 - (100 * MOVE).round()},
        POSE | {"msg_id": ROWS % 16, "camera_id": ROWS % 2},
        {"q1": np.cos(T), "q2": np.sin(T), "q3": T**2 / 1e3, "q4": T**3 / 1e4},
        {"x": X, "theta": 3 * T + 0.1 * np.sin(T), "delta_theta": 0.3 + 0.02 * np.sin(3 * T)},
        POSE | {"width": X * Y, "a_left": X**2},
    ],
)
def test_sound_data_stay_whole(read, own):
    recording = read(pd.DataFrame({"t": T} | own))
    assert recording.coordinates == [x for x in own if x != "score" and "_id" not in x]
    assert len(recording.runs[0].t) == len(T)


@pytest.mark.parametrize("cell", ["1.5 2.5", "1.5;2.5"])
def test_another_separator_within_a_cell(read, cell):
    assert_the_motion(read(PLAIN.assign(gains=cell, heading=HEADING), **ANGLE))


def test_two_whole_clocks_are_not_halves_of_one(read):
    table = PLAIN.drop(columns="t").assign(seconds=T, microseconds=20_000 * ROWS)
    assert_the_motion(read(table, **ANGLE))


def test_row_numbers_under_a_header_that_ends_in_a_comma(read):
    assert_the_motion(read(["x,y,heading,", *lines(ROWS + 1, *POSE.values())], rate=50, **ANGLE))


def test_structs_beside_the_positions_are_only_offered(tmp_path):
    others = {"params": {"Q": np.eye(4), "p": 2.0}, "ref": {"a": X**2}, "transition": np.c_[X, Y]}
    scipy.io.savemat(file := tmp_path / "log.mat", {"t": T, "a": X, "b": Y} | others)
    assert nonholo.read(file).coordinates == ["a", "b"]
    np.testing.assert_allclose(nonholo.read(file, ["ref.a"]).runs[0].q[:, 0], X**2)
    scipy.io.savemat(file, {"t": T, "cart": {"x": X}, "pole": {"theta": Y}})
    assert nonholo.read(file).coordinates == ["cart.x", "pole.theta"]


def test_headers_as_numpy_and_pandas_write_them(read):
    assert_the_motion(
        read(["# t, x, y, heading", *lines(T, *POSE.values(), separator=" ")], **ANGLE)
    )
    table = pd.concat({"a": pd.DataFrame(OTHER), "b": pd.DataFrame(POSE)}, axis=1)
    saved = table.set_axis(pd.Index(T, name="t")).to_csv().splitlines()
    assert_the_motion(read(saved, body="b", **ANGLE))


def test_positions_that_never_meet_are_refused(read):
    with pytest.raises(InputError, match="is empty"):
        read(["t,x,y", "0.0,1,", "0.1,,2"], coordinates=["x", "y"])


def test_encoders_may_rest_at_zero(read):
    counts = np.rint(400 * np.clip(T - 2, 0, None) ** 2)
    table = pd.DataFrame({"t": T, "q1": counts, "q2": -counts, "q3": X + (T > 2.02)})
    assert len(read(table).runs[0].t) == len(T)


@pytest.mark.parametrize("label", ["free run", "phase 2", "2026-01-31 09:15"])
def test_a_space_between_tabs_is_part_of_its_cell(read, label):
    table = PLAIN.assign(mode=label).iloc[:, [0, 4, 1, 2, 3]].rename(columns={"x": "rod tip x"})
    recording = read(table.to_csv(sep="\t", index=False).splitlines(), **ANGLE)
    assert_the_motion(recording)
    assert recording.coordinates[0] == "rod tip x"


@pytest.mark.parametrize("form", ["%.6f", "%.8e", None])
@pytest.mark.parametrize("rows", [200, 1200])
def test_a_last_line_that_is_cut_is_dropped(read, form, rows):
    t = np.arange(rows) / 50
    saved = pd.DataFrame({"t": t, "x": 12 + np.sin(t)}).to_csv(index=False, float_format=form)
    *whole, last = saved.splitlines()
    assert len(read([*whole, last]).runs[0].t) == rows
    for end in (1, 3, 6):
        (run,) = read([*whole, last[: last.index(",") + 1 + end]]).runs
        np.testing.assert_allclose(run.q[:, 0], 12 + np.sin(t[:-1]), atol=1e-6)


def test_line_breaks_within_quotes(read):
    table = PLAIN.assign(note=np.where(ROWS % 90 == 5, 'a "b"\nc,d', ""))
    assert_the_motion(read(table.rename(columns={"x": "x\n(m)"}), **ANGLE))


@pytest.mark.parametrize(
    ("header", "separator"),
    [
        ("time[s] far east[m] up north[m] heading[rad]", " "),
        ("# Time [s]    far east [m]    up north[m]    heading[rad]", " \t "),
        ("t(s) x(m) y(m) heading(rad)", "\t"),
    ],
)
def test_units_that_touch_their_words(read, header, separator):
    assert_the_motion(read([header, *lines(T, *POSE.values(), separator=separator)]))


@pytest.mark.parametrize("trials", [0 * ROWS, ROWS // 100])
def test_a_first_column_that_is_no_time_points_to_the_names(read, trials):
    file = ["% x y", *lines(trials, T, X, Y, separator=" ")]
    with pytest.raises(InputError, match="columns="):
        read(file)
    assert len(read(file, columns=["trial", "t", "x", "y"]).runs) == len(set(trials))


@pytest.mark.parametrize(
    "options",
    [{"indent": 2}, {"indent": 2, "orient": "split"}, {}, {"orient": "records", "lines": True}],
)
def test_json_is_named(read, options):
    table = pd.concat([PLAIN] * 2, ignore_index=True)
    for text in (table.to_json(**options), table.to_json(orient="values", indent=1)):
        with pytest.raises(InputError, match="is JSON"):
            read([text])


def matlab_object(name, kind):
    """A variable as MATLAB stores a string or a table: a reference into the file's last part."""

    def element(code, data):
        return struct.pack("<II", code, len(data)) + data + bytes(-len(data) % 8)

    reference = io.BytesIO()
    scipy.io.savemat(reference, {"r": np.array([[0xDD000000, 2, 1, 1, 1, 1]], np.uint32).T})
    labels = b"".join(element(1, text.encode()) for text in (name, "MCOS", kind))
    return element(14, element(6, struct.pack("<II", 17, 0)) + labels + reference.getvalue()[128:])


def test_matlab_objects_and_cells_do_not_spoil_a_file(tmp_path):
    file, objects = tmp_path / "a.mat", matlab_object("who", "string") + matlab_object("T", "table")
    cells = np.array([np.c_[T, X, Y, WRAPPED], np.c_[T, X, Y, WRAPPED][:50]], object)
    for content in ({"t": T} | POSE, {"log": {"t": T} | POSE}, {"data": cells[0]}):
        scipy.io.savemat(file, content | {"cells": cells, "title": "drive"})
        file.write_bytes(file.read_bytes() + objects)
        assert_the_motion(nonholo.read(file, list(POSE), **ANGLE))
    assert [len(run.t) for run in nonholo.read(file, sheet="cells").runs] == [200, 50]
    file.write_bytes(file.read_bytes()[:128] + objects)
    with pytest.raises(InputError, match="writetable"):
        nonholo.read(file)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le"])
@pytest.mark.parametrize("form", ["%.1f", "%.2f", "%.3e"])
def test_a_typographic_minus_sign(tmp_path, form, encoding):
    saved = pd.DataFrame({"t": 10 * T, "θ": -9 * X, "y": -9 * X * Y}).to_csv(float_format=form)
    (tmp_path / "plain.csv").write_text(saved, "utf-8")
    (tmp_path / "typed.csv").write_text(saved.replace("-", "−"), encoding)
    plain, typed = nonholo.read(tmp_path, ["θ", "y"]).runs
    np.testing.assert_array_equal(typed.q, plain.q)
