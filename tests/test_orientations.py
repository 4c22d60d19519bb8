"""An orientation in any form gives the rotation that was written, or a refusal."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from nonholo import InputError
from tests.drive import HEADING, OTHER, ROWS, ZEROS, T, X, Y, assert_the_motion, lines
from tests.test_exports import objects, vicon

LEVEL = Rotation.from_rotvec(np.c_[ZEROS, ZEROS, HEADING])
BY_COLUMNS = LEVEL.as_matrix().swapaxes(1, 2).reshape(-1, 9)
TRANSFORMS = np.tile(np.eye(4), (200, 1, 1))
TRANSFORMS[:, :3, :3], TRANSFORMS[:, :2, 3] = LEVEL.as_matrix(), np.c_[X, Y]
PLACE = pd.DataFrame({"t": T, "x": X, "y": Y})


@pytest.mark.parametrize("form", ["R[{}]", "m{}", None])
def test_nine_entries_do_not_show_their_order(read, form):
    header = [",".join(["t,x,y", *map(form.format, range(9))])] if form else []
    for order, entries in (("columns", BY_COLUMNS), ("rows", LEVEL.as_matrix().reshape(-1, 9))):
        file = [*header, *lines(T, X, Y, *entries.T)]
        with pytest.raises(InputError, match=r"matrix=rows.*matrix=columns"):
            read(file)
        assert_the_motion(read(file, matrix=order))


def test_a_nested_list_shows_its_rows(read):
    assert_the_motion(read(PLACE.assign(rotation=LEVEL.as_matrix().tolist())))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("form", ["field.O_T_EE{}", "O_T_EE[{}]", None])
def test_a_transform_shows_its_order(read, form, order):
    header = [",".join(["t", *map(form.format, range(16))])] if form else []
    entries = TRANSFORMS.reshape(200, 16, order=order)
    assert_the_motion(read([*header, *lines(T, *entries.T)]))


@pytest.mark.parametrize("bodies", [["car"], ["ball", "car"]])
def test_qualisys(read, bodies):
    names = "{} X\tY\tZ\tRoll\tPitch\tYaw\tResidual\t" + "".join(f"Rot[{k}]\t" for k in range(9))
    seen = (ROWS > 60) & (ROWS != 90)  # it writes zeros where it has lost the body
    car = np.c_[X, Y, ZEROS + 30, ZEROS, ZEROS, np.degrees(HEADING), ZEROS + 1, BY_COLUMNS].T * seen
    file = ["FREQUENCY\t50", "DATA_INCLUDED\t6D", "\t".join(["BODY_NAMES", *bodies]), ""]
    file += ["Frame\tTime\t" + "\t".join(map(names.format, bodies))]
    file += lines(ROWS + 1, T, *[*car, [""] * 200] * len(bodies), separator="\t")
    recording = read(file, body="car" if len(bodies) > 1 else None)
    assert_the_motion(recording, seen)
    assert recording.kept_units == {"X": "mm", "Y": "mm"}


def test_tum_has_w_last_unless_that_makes_no_sense(read):
    rolling = Rotation.from_rotvec(np.c_[np.sin(T), ZEROS, ZEROS]).as_quat()
    swinging = read(lines(T, ZEROS, X, Y, *rolling.T, separator=" "))
    assert swinging.coordinates == ["x", "y", "z", "qx", "qy", "qz", "qw"]
    np.testing.assert_allclose(swinging.runs[0].q, np.c_[ZEROS, X, Y, rolling], atol=1e-9)
    numbered = dict(zip(["q1", "q2", "q3", "q4"], rolling.T, strict=True))
    table = pd.DataFrame({"t": T, "x": ZEROS, "y": X, "z": Y} | numbered)
    np.testing.assert_allclose(read(table).runs[0].q, swinging.runs[0].q, atol=1e-9)
    w_first = lines(T, X, Y, ZEROS, *LEVEL.as_quat(scalar_first=True).T, separator=" ")
    with pytest.raises(InputError, match=r"columns=\[t,tx,ty,tz,qw"):
        read(w_first)
    assert_the_motion(read(w_first, angles=["yaw"]))


TUMBLING = {
    "upright coin": Rotation.from_euler("ZXY", np.c_[0.5 * T, ZEROS, 3 * T]),
    "leaning coin": Rotation.from_euler("ZXY", np.c_[0.5 * T, 0.01 * np.cos(T), 3 * T]),
    "rocking": Rotation.from_euler("ZYX", np.c_[2 * T, 0.08 * np.sin(9 * T), 0.05 * np.cos(7 * T)]),
}


@pytest.mark.parametrize("rotations", TUMBLING.values(), ids=TUMBLING)
def test_a_body_that_tilts_beside_a_planar_position_keeps_three_angles(read, rotations):
    parts = dict(zip(["qx", "qy", "qz", "qw"], rotations.as_quat().T, strict=True))
    names, units = ["RX", "RY", "RZ", "TX", "TY"], ["rad"] * 3 + ["mm"] * 2
    vectors = vicon("Objects", ["Coin"], names, units, *rotations.as_rotvec().T, X, Y)
    for recording in (read(PLACE.assign(**parts)), read(vectors)):
        assert recording.angles == ["yaw", "pitch", "roll"]
        found = Rotation.from_euler("ZYX", recording.runs[0].q[:, 2:])
        assert (found * rotations.inv()).magnitude().max() < 1e-7


def test_a_car_that_pitches_a_little_is_level(read):
    pitching = Rotation.from_euler("ZYX", np.c_[HEADING, 0.02 * np.sin(9 * T), ZEROS + 0.1])
    parts = dict(zip(["qx", "qy", "qz", "qw"], pitching.as_quat().T, strict=True))
    recording = read(PLACE.assign(**parts))
    assert_the_motion(recording)
    assert "stays level" in repr(recording)


def test_two_vicon_sections_of_one_title(read):
    ball = vicon("Objects", ["Ball"], ["TX", "TY"], ["mm"] * 2, OTHER["x"], OTHER["y"])
    with pytest.raises(InputError, match="titled Objects: Ball, Robot"):
        read(ball + objects("Robot"))
    assert_the_motion(read(ball + objects("Robot"), coordinates=["TX", "TY", "yaw"], body="Robot"))
    slower = ["Objects", "25", *ball[2:]]
    assert [run.t[-1] for run in read(ball + slower).runs] == pytest.approx([199 / 50, 199 / 25])
