"""What trackers and robots write reads to one known motion, with a note of what was done."""

import datetime
import sys

import hdf5storage
import numpy as np
import pandas as pd
import pytest
import xlwt
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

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
    TILTED,
    WRAPPED,
    ZEROS,
    T,
    X,
    Y,
    assert_the_motion,
    lines,
)


@pytest.mark.parametrize(
    "extra",
    [
        {"Unnamed: 0": ROWS, "frame_idx": 2 * ROWS, "seq": ROWS + 900, "k": ROWS},
        {"secs": (1.7e9 + T + JITTER).astype(int), "nsecs": ((T + JITTER) % 1 * 1e9).astype(int)},
        {"host_time": 1.7e9 + T + JITTER, "received": 5e4 + T, "uptime": 1e3 * T + 77},
        {"likelihood": 0.9 + 0.01 * np.sin(T), "trackingError": JITTER, "on": ROWS // 100},
        {"vx": np.cos(T), "v_y": -0.6 * T, "yawRate": np.sin(T), "speed": T**2, "omega": T**3},
        {"cart_vx": T**2, "angular_z": T**3, "omega_z": X, "accx": Y, "sigma_x": X * Y},
        {"t_cam": T + 100 + JITTER, "t2": T + 3, "packet": 4 * ROWS, "lap": ROWS // 70},
        {"v_left": T**2, "vr": T**3, "a_lat": np.sin(T), "fwd_mps": X * Y, "fps": 50 + JITTER},
        {"dx": np.r_[0, np.diff(X)], "delta_y": np.r_[np.diff(Y), 0], "x_mm": 1e3 * X},
        {"heading_deg": np.degrees(HEADING) % 360, "nanos": 1e9 * (T % 1)},
        {"u": np.cos(T), "r": 2 + 0.6 * np.cos(3 * T)},
        {"a (m/s²)": np.sin(T), "b [m s^-2]": T**2, "acc_z": np.cos(T), "ax": T**3, "c (g)": T},
        {"gps": np.where(ROWS % 50, np.nan, T**2), "z": np.where(ROWS % 9, np.nan, T**3)},
    ],
    ids=lambda extra: " ".join(extra),
)
def test_bookkeeping_is_left_out_and_named(read, extra):
    recording = read(PLAIN.assign(**extra), **ANGLE)
    assert_the_motion(recording)
    assert {*extra} <= {*recording.left_out} and all(x in repr(recording) for x in extra)


def test_positions_that_look_like_bookkeeping_stay(read):
    own = {"x": np.cos(T), "y": np.sin(T), "ax": T**2, "bx": T**3, "phi": T, "current_x": -(T**2)}
    own |= {"east": 3 + np.sin(T + 1), "north": np.cos(T + 1), "s": 1e3 * T + 30 * np.sin(2 * T)}
    own |= {"red_dot_x": X, "x_tracked (m)": Y, "twist (deg)": X * Y, "y_s": X + Y}
    own |= {"u": np.cos(2 * T), "v": np.exp(T), "left_count": (90 * T**2).astype(int)}
    assert read(pd.DataFrame({"t": T} | own)).coordinates == [x.split(" (")[0] for x in own]


def test_accelerations_alone_are_no_motion(read):
    table = pd.DataFrame({"t": T, "X (m/s^2)": X, "Y (m/s^2)": Y})
    with pytest.raises(InputError, match=r"no column of positions.*acceleration, in m/s\^2"):
        read(table)
    assert "Warning" in repr(read(table, coordinates=["X", "Y"]))


def test_a_sparse_coordinate_is_named(read):
    table = PLAIN.assign(z=np.where(ROWS % 9, np.nan, T))
    assert "'z' has a value in only 23 of 200" in repr(read(table, coordinates=["x", "z"]))


def motive(bodies, order="Quaternion", y_up=True):
    first = f"Format Version,1.25,Export Frame Rate,50,Rotation Type,{order},Length Units,Meters"
    header, columns = [], []
    for name, pose in bodies.items():
        turned = Rotation.from_euler(
            "YXZ" if y_up else "ZYX", np.c_[pose["heading"], ZEROS + 0.1, ZEROS]
        )
        parts = turned.as_quat()
        if order != "Quaternion":
            parts = turned.as_euler(order, degrees=True)[:, [*map(order.index, "XYZ")]]
        place = [pose["y"], ZEROS + 0.1, pose["x"]] if y_up else [pose["x"], pose["y"], ZEROS]
        header += [("Rigid Body", name, 1, "Rotation", x) for x in "XYZW"[: parts.shape[1]]]
        header += [("Rigid Body", name, 1, "Position", x) for x in "XYZ"]
        header += [("Rigid Body", name, 1, "Mean Marker Error", "")]
        header += [("Marker", f"{name}:Marker1", 2, "Position", x) for x in "XYZ"]
        columns += [*parts.T, *place, JITTER, *np.where(ROWS % 7, np.add(place, 0.1), "")]
    labels = [("", "", "", "", "Frame"), ("Type", "Name", "ID", "", "Time (Seconds)")]
    return [first, "", *lines(*labels, *header), *lines(ROWS, T, *columns)]


@pytest.mark.parametrize("order", ["Quaternion", "XYZ", "ZYX", "YXZ"])
def test_motive_has_y_up(read, order):
    recording = read(motive({"Robot": POSE}, order), angles=["yaw"])
    assert_the_motion(recording)
    assert recording.kept_units == {"Position Z": "m", "Position X": "m"}


def test_motive_with_two_bodies_or_other_axes(read):
    both = motive({"Ball": OTHER, "Robot 1": POSE})
    assert_the_motion(read(both, body="robot 1"))
    with pytest.raises(InputError, match="several bodies: Ball, Robot 1"):
        read(both, markers={"front": "Marker1", "back": "Marker2"})
    for options in ({"angles": ["yaw"]}, {"coordinates": ["Position X"]}):
        with pytest.raises(InputError, match="several bodies: Ball, Robot 1"):
            read(both, **options)
    with pytest.raises(InputError, match="up=z"):
        read(motive({"Robot": POSE}, y_up=False))
    names = ["Position X", "Position Y", "yaw"]
    assert_the_motion(read(motive({"Robot": POSE}, y_up=False), coordinates=names, up="z"))


def vicon(title, owners, names, units, *columns):
    header = [",," + "".join(x + "," * len(names) for x in owners)]
    header += [
        ",".join(["Frame,Sub Frame", *names * len(owners)]),
        ",," + ",".join(units * len(owners)),
    ]
    return [title, "50", *header, *lines(ROWS + 1, 0 * ROWS, *columns), ""]


def objects(*owners, unit="rad"):
    own = [*TILTED.as_rotvec(degrees=unit == "deg").T, X, Y, ZEROS]
    others = [ZEROS, ZEROS, OTHER["heading"], OTHER["x"], OTHER["y"], ZEROS] * (len(owners) - 1)
    names, units = ["RX", "RY", "RZ", "TX", "TY", "TZ"], [unit] * 3 + ["mm"] * 3
    return vicon("Objects", [f"Global Angle {x}:{x}" for x in owners], names, units, *others, *own)


NOSE = [X + 0.2 * np.cos(HEADING), Y + 0.2 * np.sin(HEADING)]
TAIL = [X - 0.2 * np.cos(HEADING), Y - 0.2 * np.sin(HEADING)]
MARKERS = {"front": "nose", "back": "tail"}


@pytest.mark.parametrize("unit", ["rad", "deg"])
@pytest.mark.parametrize("angle", ["yaw", "RZ"])
def test_vicon_has_a_rotation_vector(read, unit, angle):
    assert_the_motion(read(objects("Robot", unit=unit), coordinates=["TX", "TY", angle]))


def test_vicon_sections_and_bodies(read):
    devices = vicon("Devices", ["Plate - Force"], ["Fx"], ["N"], T**2)
    points = vicon("Trajectories", ["R:nose", "R:tail"], [*"XYZ"], ["mm"] * 3, *NOSE, T, *TAIL, T)
    file, names = devices + points + objects("Ball", "Robot"), ["TX", "TY", "yaw"]
    recording = read(file, coordinates=names, body="Robot")
    assert_the_motion(recording)
    assert "Devices, Trajectories, Objects" in repr(recording)
    assert_the_motion(read(file, markers=MARKERS))
    assert read(file, sheet="trajectories").coordinates[0] == "R:nose X"
    with pytest.raises(InputError, match="several bodies: Ball, Robot"):
        read(file, coordinates=names)
    whole = ["Global Angle Ball:Ball TX", "Robot TX"]
    np.testing.assert_allclose(read(file, coordinates=whole).runs[0].q, np.c_[OTHER["x"], X])
    assert len(read(objects("Robot") * 2).runs) == 2


ARRIVALS = STAMPS + (1e9 * JITTER).astype(int)
SECONDS, NANOSECONDS = np.divmod(STAMPS, 10**9)


@pytest.mark.parametrize(
    "clocks",
    [
        {"%time": ARRIVALS, "field.header.seq": ROWS, "field.header.stamp": STAMPS},
        {"%time": ARRIVALS, "field.header.stamp": STAMPS - STAMPS[0] + 10**9},
        {"%time": STAMPS, "field.header.stamp": 0 * STAMPS},
        {"Time": ARRIVALS / 1e9, "header.stamp.secs": SECONDS, "header.stamp.nsecs": NANOSECONDS},
        {"rosbagTimestamp": ARRIVALS, "stamp": "", "secs": SECONDS, "nsecs": NANOSECONDS},
        {"__time": ARRIVALS / 1e9, "/odom/header/stamp": STAMPS / 1e9},
        {"host_time": 1.7e9 + T + JITTER, "camera_time": T + 5},
        {"stamp_sec": SECONDS, "stamp_nsec": NANOSECONDS},
        {"tv_sec": SECONDS, "tv_usec": NANOSECONDS // 1000},
    ],
    ids=lambda clocks: " ".join(clocks),
)
def test_the_stamp_is_preferred_to_the_arrival(read, clocks):
    assert_the_motion(read(pd.DataFrame(clocks | POSE), **ANGLE))


START = datetime.datetime(2026, 3, 31, 23, 59, 58)
MOMENTS = [START + datetime.timedelta(seconds=t) for t in T]


@pytest.mark.parametrize(
    "times",
    [
        *(
            [x.strftime(form) for x in MOMENTS]
            for form in (
                "%Y/%m/%d/%H:%M:%S.%f",
                "%d-%b-%Y %H:%M:%S.%f",
                "%d/%m/%Y %H:%M:%S.%f",
                "%m/%d/%Y %I:%M:%S.%f %p",
                "%d.%m.%Y %H:%M:%S,%f",
                "%b %d, %Y %H:%M:%S.%f +01:00",
                "%y-%m-%d %H:%M:%S.%f",
                "%Y-%m-%d_%H:%M:%S.%f",
                "%Y-%m-%d_%H-%M-%S.%f",
                "%Y-%m-%d-%H-%M-%S-%f",
                "%Y%m%dT%H%M%S.%f",
                "%Y%m%d_%H%M%S_%f",
                "%Y-%m-%d %H:%M:%S:%f",
                "[%H:%M:%S.%f]",
            )
        ),
        pd.to_timedelta(T + 86398, unit="s"),
        [f"{t} sec" for t in T],
        19791.4 + T / 86400,
        46085.4 + T / 86400,
        740045.4 + T / 86400,
        0.4 + T / 86400,
    ],
    ids=lambda times: str(times[1]),
)
def test_dates_durations_and_day_numbers(read, times):
    assert_the_motion(read(PLAIN.assign(t=times), **ANGLE), time_error=2e-5)


@pytest.mark.parametrize(("labels", "late"), [((3, 7), 0), (("cart", "ball"), 0.007)])
def test_bodies_on_alternate_rows(read, labels, late):
    other = pd.DataFrame({"t": T + late} | OTHER).assign(which=labels[1])
    table = pd.concat([PLAIN.assign(which=labels[0]), other]).sort_values("t", kind="stable")
    assert_the_motion(read(table, body=labels[0], **ANGLE))
    assert_the_motion(read(table.drop(columns="t"), body=labels[0], rate=50, **ANGLE))
    assert len(read(table, run="which").runs) == 2
    with pytest.raises(InputError, match=f"in 'which': {labels[0]}, {labels[1]}"):
        read(table)
    with pytest.raises(InputError, match=r"no body '9'.*Choose from"):
        read(table, body="9")


@pytest.mark.parametrize(
    ("header", "body"),
    [
        (["t,ball_x,ball_y,ball_heading,cart_x,cart_y,cart_heading"], "cart"),
        (["t,cart2_x,cart2_y,cart2_heading,cart_x,cart_y,cart_heading"], "cart"),
        (["t,x1,y1,heading1,x2,y2,heading2"], "2"),
        (["t,x,y,heading,x,y,heading"], "2"),
        ([",ball,,,cart,,", "t,x,y,heading,x,y,heading"], "cart"),
    ],
)
def test_bodies_side_by_side(read, header, body):
    file = [*header, *lines(T, *OTHER.values(), *POSE.values())]
    assert_the_motion(read(file, body=body, **ANGLE))
    with pytest.raises(InputError, match=r"body=|Did you mean"):
        read(file, **ANGLE)


@pytest.mark.parametrize("rows", [ROWS[150:], ROWS[20::40]])
def test_a_body_that_shows_late_or_seldom_is_noticed(read, rows):
    other = pd.DataFrame({"t": T + 0.007} | OTHER).iloc[rows].assign(id=2)
    with pytest.raises(InputError, match="several bodies"):
        read(pd.concat([PLAIN.assign(id=1), other]).sort_values("t"))
    seen = ROWS % 20 != 7  # a flag for lost tracking is no second body
    assert_the_motion(
        read(PLAIN.assign(on=seen * 1, **{k: x * seen for k, x in POSE.items()}), **ANGLE), seen
    )


def test_a_steering_angle_does_not_replace_the_heading(read):
    turned = dict(zip(["qx", "qy", "qz", "qw"], TILTED.as_quat().T, strict=True))
    table = pd.DataFrame({"t": T, "x": X, "steer (rad)": Y} | turned)
    assert read(table).coordinates == ["x", "steer", "yaw"]


def test_a_matrix_by_columns(read):
    entries = {f"r{i + 1}{j + 1}": TILTED.as_matrix()[:, i, j] for j in range(3) for i in range(3)}
    assert_the_motion(read(pd.DataFrame({"t": T, "x": X, "y": Y} | entries)))


def test_stamps_of_narrow_integers_and_fast_clocks(read):
    halves = {"sec": SECONDS.astype(np.int32), "nanosec": NANOSECONDS.astype(np.uint32)}
    assert_the_motion(nonholo.read(pd.DataFrame(halves | POSE), **ANGLE))
    assert read(PLAIN.assign(t=0.01 + 1e-5 * ROWS)).runs[0].t[-1] == pytest.approx(199e-5)
    for t, doubt in ((10**9 + 20 * ROWS, "milliseconds"), (140558 + T + 40 * (T >= 2), "hhmmss")):
        with pytest.raises(InputError, match=doubt):
            read(PLAIN.assign(t=t))


def test_cells_that_shift_or_change_their_decimal_mark(read):
    rows, whole = lines(T, X, 9 + Y, separator=" "), ROWS % 7 != 3
    file = ["t x y", *np.where(whole, rows, lines(T, 9 + Y, separator=" "))]
    np.testing.assert_allclose(read(file).runs[0].q, np.c_[X, 9 + Y][whole])
    file = ["t;x", *(f"{i},5;{i},25" for i in range(1200)), "1200,5;1.714"]
    with pytest.raises(InputError, match=r"line 1202.*decimal"):
        read(file)


def test_two_quaternions(read):
    names = [f"{body}_{x}" for body in "ab" for x in ("x", "y", "qx", "qy", "qz", "qw")]
    file = [
        ",".join(["t", *names]),
        *lines(T, Y, X, *TILTED.inv().as_quat().T, X, Y, *TILTED.as_quat().T),
    ]
    assert_the_motion(read(file, body="b"))
    assert_the_motion(read(file, coordinates=["b_x", "b_y", "yaw"]))
    with pytest.raises(InputError, match="several bodies: a, b"):
        read(file, angles=["yaw"])


@pytest.mark.parametrize("wrap", [True, False])
@pytest.mark.parametrize(
    ("flipped", "flips"),
    [
        ((ROWS > 60) & (ROWS < 95), None),
        (ROWS % 17 == 5, None),
        (ROWS < 30, "most"),
        (JITTER < 0.005, "most"),
        (ROWS >= 30, "first"),
        ((ROWS > 20) & (ROWS < 170), "first"),
    ],
)
def test_a_heading_that_flips_is_turned_back_or_refused(read, flipped, flips, wrap):
    heading = HEADING + np.pi * flipped
    table = PLAIN.assign(heading=np.angle(np.exp(1j * heading)) if wrap else heading)
    recording = read(table, flips=flips, **ANGLE)
    assert_the_motion(recording)
    assert f"180° in {flipped.sum()} rows" in repr(recording)
    if flips:
        with pytest.raises(InputError, match="flips=first"):
            read(table, **ANGLE)
        kept = read(table, flips="keep", **ANGLE).runs[0].q[:, 2]
        np.testing.assert_allclose(np.cos(kept), np.cos(heading))


@pytest.mark.parametrize("shares", [[0.5], [0.3], [1 / 3, 2 / 3]])
def test_a_flip_that_is_spread_over_several_rows(read, shares):
    flipped = 1.0 * ((ROWS > 60) & (ROWS < 95))
    flipped[61 : 61 + len(shares)] = shares
    assert_the_motion(
        read(PLAIN.assign(heading=HEADING + np.pi * flipped), **ANGLE), flipped % 1 == 0
    )


def test_a_heading_modulo_half_a_turn(read):
    table = PLAIN.assign(heading=HEADING % np.pi)
    with pytest.raises(InputError, match="flips=first"):
        read(table, **ANGLE)
    assert_the_motion(read(table, flips="first", **ANGLE))


def test_a_half_turn_during_a_gap_is_real(read):
    seen = (T < 1.2) | (T > 2.6)
    assert_the_motion(read(PLAIN.assign(heading=HEADING)[seen], **ANGLE), seen)
    u_turn = np.pi * (T > 2) + 0.01 * T
    heading = read(PLAIN.assign(heading=u_turn)[seen], **ANGLE).runs[0].q[:, 2]
    np.testing.assert_allclose(np.cos(heading), np.cos(u_turn[seen]))


def test_rows_out_of_order_are_sorted_and_wrong_stamps_dropped(read):
    order = np.r_[1, 0, 2:40, 41, 40, 42:90, 100:110, 90:100, 110:150, 151:170, 150, 170:200]
    assert_the_motion(read(PLAIN.iloc[order], **ANGLE))
    t = T.copy()
    t[[30, 70, 100, 101, 120]] = 0.31, 0.0, T[101], T[100], 900.0
    recording = read(PLAIN.assign(t=t), **ANGLE)
    assert_the_motion(recording, t == T)
    assert "dropped 5 rows whose times do not fit" in repr(recording)


def test_topics_on_rows_of_their_own(read):
    names = [f"/odom/pose/position/{x}" for x in "xy"]
    pose = pd.DataFrame({"__time": T, names[0]: X, names[1]: Y})
    fine = np.arange(-3, 805) / 200 + 1e-3
    imu = pd.DataFrame(
        {"__time": fine, "/imu/yaw": np.angle(np.exp(1j * np.interp(fine, T, HEADING)))}
    )
    command = pd.DataFrame({"__time": T[::4] - 0.003, "/cmd_vel/linear/x": ROWS[::4]})
    table = pd.concat([pose, imu, command]).sort_values("__time")
    recording = read(table, angles=["/imu/yaw"], inputs=["/cmd_vel/linear/x"])
    assert_the_motion(recording, error=3e-3)
    np.testing.assert_array_equal(recording.runs[0].u[:, 0], ROWS // 4 * 4)
    table = pd.concat([pose.assign(**{"/odom/pose/theta": WRAPPED}), imu, command])
    recording = read(table.sort_values("__time"), topic="/odom")
    assert_the_motion(recording)
    assert recording.coordinates == ["x", "y", "yaw"]


@pytest.mark.parametrize(("timed", "rows"), [(False, 3), (True, 3), (True, 4)])
def test_matrices_in_a_cameras_axes(read, timed, rows):
    poses = np.tile(np.eye(4), (200, 1, 1))
    poses[:, :3, :3] = Rotation.from_rotvec(np.c_[ZEROS, -HEADING, ZEROS]).as_matrix()
    poses[:, 0, 3], poses[:, 2, 3] = Y, X
    file = lines(*[T] * timed, *poses[:, :rows].reshape(200, -1).T, separator=" ")
    rate = None if timed else 50
    for up in (None, "-y"):
        assert_the_motion(read(file, coordinates=["tz", "tx", "yaw"], rate=rate, up=up))


def test_tum_without_its_header(read):
    file = lines(T, X, Y, ZEROS, *TILTED.as_quat().T, separator=" ")
    assert_the_motion(read(file, angles=["yaw"]))


@pytest.mark.parametrize("form", ["[{}, {}]", "({},{})", "[ {} {} ]", "[np.float64({}), {}, 0.0]"])
@pytest.mark.parametrize("scalar_first", [False, True])
def test_lists_in_cells(read, form, scalar_first):
    level = Rotation.from_rotvec(np.c_[ZEROS, ZEROS, HEADING]).as_quat(scalar_first=scalar_first)
    table = pd.DataFrame(
        {"t": T, "position": map(form.format, X, Y), "orientation": level.tolist()}
    )
    assert_the_motion(read(table))
    assert_the_motion(read(table, coordinates=["position[0]", "position y", "yaw"]))


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("Time (s)  Centre X  Centre Y  Turned by (rad)", {}),
        ("time pos x pos y yaw angle", {"angles": ["yaw angle"]}),
        ("# Time [s] x position [m] y position [m] Heading [rad]", {}),
        ('t "far east" "far north" heading', ANGLE),
        (
            "t far east up north heading",
            {"coordinates": ["far east", "up north", "heading"]} | ANGLE,
        ),
    ],
)
def test_names_with_spaces_where_spaces_separate(read, header, options):
    assert_the_motion(read([header, *lines(T, *POSE.values(), separator=" ")], **options))


def test_names_that_cannot_be_told_apart_are_refused(read):
    file = ["t far east up north heading", *lines(T, *POSE.values(), separator=" ")]
    with pytest.raises(InputError, match=r"6 words.*4 cells.*columns="):
        read(file)
    assert_the_motion(read(file, columns=["t", *POSE], **ANGLE))


@pytest.mark.parametrize("individuals", [False, True])
def test_deeplabcut(read, individuals):
    sure = ROWS % 20 != 7
    points = np.c_[
        np.where(sure, NOSE, 0).T, np.where(sure, 0.99, 0.1), np.transpose(TAIL), ZEROS + 1
    ]
    levels = (
        {"scorer": ["DLC"], "individuals": ["rat", "mouse"]} if individuals else {"scorer": ["DLC"]}
    )
    levels |= {"bodyparts": ["nose", "tail"], "coords": ["x", "y", "likelihood"]}
    table = pd.DataFrame(
        np.c_[points + 5, points] if individuals else points,
        columns=pd.MultiIndex.from_product(levels.values(), names=list(levels)),
    )
    file = table.to_csv().splitlines()
    options = {"rate": 50, "markers": MARKERS, "body": "mouse" if individuals else None}
    for recording in (read(file, **options), nonholo.read(table, **options)):
        assert_the_motion(recording, sure)
        assert "10 of" in repr(recording)
    assert len(read(file, likelihood=0.05, **options).runs[0].q) == 200
    assert "likelihood" not in "".join(read(file, rate=50).coordinates)
    if individuals:
        with pytest.raises(InputError, match="several bodies: rat, mouse"):
            read(file, **options | {"body": None})


def test_data_frames(tmp_path):
    stamped = PLAIN.drop(columns="t").set_axis(pd.DatetimeIndex(MOMENTS, tz="Europe/Oslo"))
    elapsed = PLAIN.assign(t=pd.to_timedelta(T, unit="s"), label=pd.Categorical(["a"] * 200))
    nested = pd.DataFrame({"t": T, "at": list(np.c_[X, Y]), "heading": WRAPPED})
    for table in (PLAIN, PLAIN.set_index("t"), stamped, elapsed, nested, PLAIN.convert_dtypes()):
        before = table.copy()
        assert_the_motion(nonholo.read(table, **ANGLE))
        pd.testing.assert_frame_equal(table, before)
        table.to_parquet(tmp_path / "a.parquet")
        assert_the_motion(nonholo.read(tmp_path / "a.parquet", **ANGLE))
    assert_the_motion(nonholo.read(pd.DataFrame(PLAIN.to_numpy()), list(POSE), **ANGLE))
    assert len(nonholo.read([PLAIN, PLAIN]).runs) == 2


def test_matlab_73_and_old_workbooks(tmp_path):
    vectors = {name: PLAIN[name].to_numpy() for name in PLAIN}
    hdf5storage.savemat(str(tmp_path / "a.mat"), {"log": vectors}, store_python_metadata=False)
    arrays = {"t": T, "q": np.c_[X, Y, WRAPPED], "names": np.array(list(POSE), object)}
    hdf5storage.savemat(str(tmp_path / "b.mat"), arrays, store_python_metadata=False)
    book = xlwt.Workbook()
    page = book.add_sheet("Drive")
    for row, cells in enumerate([["Drive 3"], list(PLAIN), *PLAIN.to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            page.write(row, column, cell)
    book.save(tmp_path / "c.xls")
    PLAIN.to_csv(tmp_path / "text.xls", sep="\t", index=False)
    for file in tmp_path.iterdir():
        assert_the_motion(nonholo.read(file, list(POSE), **ANGLE))


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    PLAIN.to_parquet(tmp_path / "a.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="pip install pyarrow"):
        nonholo.read(tmp_path / "a.parquet")


SEEDS = [
    (
        PLAIN.assign(t=[x.strftime("%d-%b-%Y %H:%M:%S.%f") for x in MOMENTS], id=ROWS % 2),
        {"body": "1"},
    ),
    (pd.DataFrame({"t": T, "p": np.c_[X, Y].tolist(), "q": TILTED.as_quat().tolist()}), {}),
    (motive({"Robot": POSE}, "XYZ"), {}),
    (objects("Ball", "Robot"), {"body": "Robot"}),
    (
        ["scorer,a,a,a", "bodyparts,b,b,b", "coords,x,y,likelihood", *lines(ROWS, X, Y, X)],
        {"rate": 9},
    ),
    (
        ["time pos x pos y a.sec a.nanosec", *lines(T, X, Y, SECONDS, NANOSECONDS, separator=" ")],
        {},
    ),
    (lines(T, X, Y, ZEROS, *TILTED.as_quat().T, separator=" "), {}),
]
PIECES = [*'",;\t \n#[]():-.e09\0é', "", "nan", "1e999", "Frame", "Objects\n", "9" * 25, "\n\n"]


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.sampled_from(range(len(SEEDS))),
    edits=st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(PIECES)), max_size=4
    ),
    rows=st.integers(1, 40),
)
def test_a_damaged_file_gives_finite_motion_or_a_message(read, seed, edits, rows):
    content, options = SEEDS[seed]
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False).splitlines()
    text = "\n".join(content[:rows])
    for place, length, piece in edits:
        start = int(place**3 * len(text))  # most fall in the header
        text = text[:start] + piece + text[start + length :]
    try:
        recording = read([text], **options)
    except InputError as error:
        assert str(error).endswith(".")
    else:
        for run in recording.runs:
            assert np.isfinite(run.q).all() and (np.diff(run.t) > 0).all()


@pytest.mark.parametrize(
    "up, level",
    [
        ("z", [[1, 0, 0], [0, 1, 0], [0, 0, 1]]),
        ("y", [[0, 0, 1], [1, 0, 0], [0, 1, 0]]),
        ("-z", [[1, 0, 0], [0, -1, 0], [0, 0, -1]]),
        ("-y", [[0, 0, 1], [-1, 0, 0], [0, -1, 0]]),
    ],
)
def test_yaw_pitch_and_roll_about_any_vertical(read, up, level):
    """`level` has the file's directions of forward, left and up."""
    angles, axes = np.c_[HEADING, 1.2 * np.sin(T), 2.5 * np.cos(T)], Rotation.from_matrix(level)
    parts = 3 * (axes.inv() * Rotation.from_euler("ZYX", angles) * axes).as_quat()
    table = pd.DataFrame(np.c_[T, parts], columns=["t", "qx", "qy", "qz", "qw"])
    names = ["yaw", "pitch", "roll"]
    (run,) = read(table, coordinates=names, angles=names, up=up).runs
    np.testing.assert_allclose(run.q, angles, atol=1e-9)
