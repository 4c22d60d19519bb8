import sqlite3
from contextlib import closing
from functools import cache

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import nonholo
from nonholo.errors import InputError
from nonholo.reading import table
from nonholo.reading.tools.bags import is_bag

KINDS = ["ros1", "sqlite3", "mcap"]
START, STEP, LATE = 1_700_000_000_123_456_789, 100_000_000, 7_000_000  # nanoseconds
CUSTOM = {
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    "lab/msg/State": "std_msgs/Header header\nfloat64 charge\ngeometry_msgs/PoseStamped robot",
    "turtlesim/msg/Pose": "float32 x\nfloat32 y\nfloat32 theta\nfloat32 linear_velocity\n"
    "float32 angular_velocity",
    "ackermann_msgs/msg/AckermannDrive": "float32 steering_angle\nfloat32 steering_angle_velocity\n"
    "float32 speed\nfloat32 acceleration\nfloat32 jerk",
    "ackermann_msgs/msg/AckermannDriveStamped": "std_msgs/Header header\nAckermannDrive drive",
}


def write_bag(path, kind, topics, compression=None):
    """`topics` maps a name to its type and its (arrival, nested dict of fields). Gives the path."""
    store = type_store(kind == "ros1")
    if kind == "ros1":
        writer = rosbag1.Writer(path := path.with_suffix(".bag"))
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[kind.upper()])
    serialize = store.serialize_ros1 if kind == "ros1" else store.serialize_cdr
    with writer:
        rows = []
        for topic, (name, sent) in topics.items():
            name = name.replace("/", "/msg/")
            connection = writer.add_connection(topic, name, typestore=store)
            rows += [(connection, t, serialize(build(store, name, x), name)) for t, x in sent]
        for row in sorted(rows, key=lambda x: x[1]):
            writer.write(*row)
    return path


@cache
def type_store(ros1):
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    for name, text in CUSTOM.items():
        store.register(get_types_from_msg(text, name))
    return store


def build(store, name, given):
    """Fields that are not given are zero or empty."""
    fields = {}
    for field, (kind, detail) in store.fielddefs[name][1]:
        if kind.name == "NAME":
            fields[field] = build(store, detail, given.get(field, {}))
        elif kind.name == "BASE":
            fields[field] = given.get(field, "" if detail[0] == "string" else 0)
        elif detail[0][0].name == "NAME":
            fields[field] = [build(store, detail[0][1], x) for x in given.get(field, [])]
        else:
            items, base = given.get(field, [0] * detail[1]), detail[0][1][0]
            fields[field] = items if base == "string" else np.array(items, base)
    return store.types[name](**fields)


K = np.arange(30)
ANGLE = 0.1 * K
CIRCLE = np.c_[np.sin(ANGLE), 1 - np.cos(ANGLE), np.zeros((30, 3)), np.sin(ANGLE / 2)]
CIRCLE = np.c_[CIRCLE, np.cos(ANGLE / 2)]
MOTION = np.c_[CIRCLE[:, :2], ANGLE]


def header(k, start=START, step=STEP, frame="odom"):
    sec, nanosec = divmod(start + k * step, 10**9)
    return {"header": {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame}}


def pose(k, names=("position", "orientation")):
    parts = zip(names, ("xyz", "xyzw"), np.split(CIRCLE[k], [3]), strict=True)
    return {name: dict(zip(axes, values, strict=True)) for name, axes, values in parts}


def planar(k):
    return pose(k)["position"] | {"theta": ANGLE[k]}


def transform(k, child="base", frame="odom"):
    moved = pose(k, ("translation", "rotation"))
    return header(k, frame=frame) | {"child_frame_id": child, "transform": moved}


def topic(name, message, late=LATE):
    return name, [(START + k * STEP + late, message(k)) for k in range(len(K))]


def odometry(head=header):
    return topic("nav_msgs/Odometry", lambda k: head(k) | {"pose": {"pose": pose(k)}})


def tf(transforms):
    return topic("tf2_msgs/TFMessage", lambda k: {"transforms": transforms(k)})


TWIST = topic("geometry_msgs/Twist", lambda k: {"linear": {"x": k}}, STEP // 2)
DRIVE = topic(
    "ackermann_msgs/AckermannDriveStamped", lambda k: header(k) | {"drive": {"steering_angle": k}}
)
JOINTS = topic(
    "sensor_msgs/JointState",
    lambda k: {
        key: both[:: (-1) ** k]
        for key, both in {"name": ["a", "b"], "position": [k, -k], "effort": [k, 9]}.items()
    },
)
POSES = {
    "/odom": odometry(),
    "/stamped": topic("geometry_msgs/PoseStamped", lambda k: header(k) | {"pose": pose(k)}),
    "/bare": topic("geometry_msgs/Pose", pose),
    "/vicon": topic("geometry_msgs/TransformStamped", transform),
    "/flat": topic("geometry_msgs/Pose2D", planar),
    "/turtle": topic("turtlesim/Pose", planar),
    "/custom": topic("lab/State", lambda k: {"robot": header(k) | {"pose": pose(k)}}),
    "/point": topic("geometry_msgs/PointStamped", lambda k: {"point": pose(k)["position"]}),
}


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    topics = {
        "/odom": odometry(),
        "/tf": tf(lambda k: [transform(0, "wheel"), transform(k, "/base")]),
        "/silent": ("geometry_msgs/Pose", []),
        "/map": topic("nav_msgs/MapMetaData", lambda k: {}),
        "/cmd_vel": TWIST,
        "/drive": DRIVE,
        "/joint_states": JOINTS,
        "/motors": topic("std_msgs/Float64MultiArray", lambda k: {"data": [k, 9]}),
        "/motors/gas": topic("std_msgs/Float64", lambda k: {"data": k}),
    }
    return write_bag(tmp_path_factory.mktemp("bags") / "robot", "mcap", topics)


def run_of(path, **options):
    (run,) = nonholo.read(path, **options).runs
    return run


@pytest.mark.parametrize(
    ("kind", "compression"), [*((x, None) for x in KINDS), ("ros1", "BZ2"), ("ros1", "LZ4")]
)
def test_every_container_gives_the_same_recording(tmp_path, kind, compression):
    path = write_bag(tmp_path / "run", kind, {"/odom": odometry(), "/cmd_vel": TWIST}, compression)
    for way in [path, tmp_path, *(path.iterdir() if path.is_dir() else [])]:
        recording = nonholo.read(way, inputs=["linear.x"])
        (run,) = recording.runs
        assert (recording.coordinates, recording.angles) == (["x", "y", "yaw"], ["yaw"])
        assert recording.kept_units == {"x": "m", "y": "m", "linear.x": ""}
        np.testing.assert_allclose(run.t, 0.1 * K[:-1], atol=1e-9)
        np.testing.assert_allclose(np.c_[run.q, run.u], np.c_[MOTION, K - 1][1:], atol=1e-9)
    assert is_bag(path) and not is_bag(tmp_path) and not is_bag(tmp_path / "run.csv")


def test_a_users_own_metadata_makes_no_bag(tmp_path):
    (tmp_path / "metadata.yaml").write_text("operator: Zoe\n")
    np.savetxt(tmp_path / "run.csv", np.c_[0.04 * K, MOTION], delimiter=",")
    np.testing.assert_allclose(run_of(tmp_path).q, MOTION)


@pytest.mark.parametrize("name", POSES)
def test_poses_are_found_by_structure(tmp_path, name):
    recording = nonholo.read(write_bag(tmp_path / "run", "ros1", {name: POSES[name]}))
    expected = MOTION[:, :2] if name == "/point" else MOTION
    np.testing.assert_allclose(recording.runs[0].q, expected, atol=1e-6)
    assert ("stamp" in recording.clock) == (name not in ("/bare", "/flat", "/turtle", "/point"))


def test_an_old_bag_needs_no_definitions(tmp_path):
    topics = {x: POSES[x] for x in ("/odom", "/turtle", "/custom")} | {"/drive": DRIVE}
    path = write_bag(tmp_path / "run", "sqlite3", topics)
    with closing(sqlite3.connect(path / "run.db3")) as database:
        database.executescript("DROP TABLE message_definitions; DROP TABLE schema")
    for name in ("odom", "turtle"):
        run = run_of(path, topic=name, inputs=["steering_angle"])
        np.testing.assert_allclose(np.c_[run.q, run.u], np.c_[MOTION, K], atol=1e-6)
    with pytest.raises(InputError, match="without a usable definition"):
        run_of(path, topic="custom")
    with pytest.raises(InputError, match=r"/odom \(nav_msgs/msg/Odometry\), /turtle .*topic="):
        run_of(path)


def test_the_notes_name_the_topic_the_clock_and_the_commands(robot):
    read, offer, *others = nonholo.read(robot).notes
    assert "/odom" in read and "header.stamp" in " ".join(others)
    assert "/cmd_vel/angular/z" in offer and "/drive/drive/speed" in offer and "odom" not in offer


def test_inputs_may_be_written_in_many_ways(robot):
    late = ["/cmd_vel/linear/x", "cmd_vel.linear.x", "linear.x", "/motors/data/0", "/motors/gas"]
    late += ["/motors/data[0]", "data[0]", "/joint_states/effort/0"]
    stamped = ["/drive/drive/steering_angle", "/drive/steering_angle"]
    run = run_of(robot, topic="tf", body="base", inputs=late + stamped)
    np.testing.assert_allclose(run.q, MOTION[1:], atol=1e-9)
    np.testing.assert_array_equal(run.u.T, [K[:-1]] * len(late) + [K[1:]] * len(stamped))


def test_an_imu_and_a_twist_are_sensors_with_their_own_times(tmp_path):
    def turning(k):
        return header(k) | {
            "pose": {"pose": pose(k)},
            "twist": {"twist": {"linear": {"x": 2.0 * k}}},
        }

    def later(k):
        stamp = START + k * STEP + STEP // 2
        return {
            "header": {"stamp": {"sec": stamp // 10**9, "nanosec": stamp % 10**9}},
            "angular_velocity": {"z": 3.0 * k},
        }

    topics = {
        "/odom": topic("nav_msgs/Odometry", turning),
        "/imu": topic("sensor_msgs/Imu", later, STEP // 2),
    }
    path = write_bag(tmp_path / "run", "ros1", topics)
    assert "/imu/angular_velocity/z" in " ".join(nonholo.read(path).notes)
    run = run_of(path, sensors=["/odom/twist/twist/linear/x", "/imu/angular_velocity/z"])
    np.testing.assert_array_equal(run.readings[:, 0], 2 * K)
    np.testing.assert_array_equal(run.partial.readings[:, 1], 3 * K[:-1])
    np.testing.assert_allclose(run.partial.t, (K[:-1] + 0.5) * STEP / 1e9)


def test_joints_are_matched_by_name(tmp_path):
    path = write_bag(tmp_path / "run", "ros1", {"/j": JOINTS, "/tf_static": tf(lambda k: [])})
    run = run_of(path, coordinates=["a", "b"], inputs=["/j/effort/1"])
    np.testing.assert_array_equal(np.c_[run.q, run.u], np.c_[K, -K, 9 + 0 * K])


@pytest.mark.parametrize(
    ("name", "body", "inputs", "message"),
    [
        ("/nothing", None, [], r"no messages on '/nothing'.*/odom \(nav_msgs.*topic="),
        ("/cmd_vel", None, [], "no pose on /cmd_vel.*topic="),
        ("/tf", None, [], "'base', 'wheel'.*body="),
        ("/tf", "arm", [], "no body 'arm'.*'base', 'wheel'"),
        (None, None, ["/cmd_vel"], "any of /cmd_vel/linear/x"),
        (None, None, ["/cmd_vel/speed"], "no number.*/cmd_vel/angular/z"),
        (None, None, ["/motors/data/2"], "Check the index"),
    ],
)
def test_refusals_offer_what_there_is(robot, name, body, inputs, message):
    with pytest.raises(InputError, match=message):
        run_of(robot, topic=name, body=body, inputs=inputs)


def test_parent_frames_are_not_merged(tmp_path):
    topics = {"/tf": tf(lambda k: [transform(0), transform(k, frame="map")])}
    path = write_bag(tmp_path / "run", "ros1", topics)
    with pytest.raises(InputError, match="'map->base', 'odom->base'"):
        run_of(path, body="base")
    np.testing.assert_allclose(run_of(path, body="map->base").q, MOTION, atol=1e-9)


@pytest.mark.parametrize(
    ("head", "kept"),
    [
        (lambda k: header(k, 5 * 10**9), K),  # another zero
        (lambda k: header(k, START + 4 * 10**8), K),  # ahead of the arrivals
        (lambda k: header(0), K),  # stuck
        (lambda k: header(0, 0) if k == 4 else header(k), np.delete(K, 4)),
        (lambda k: {} if k == 4 else header(k), np.delete(K, 4)),
        (lambda k: header({4: 5, 5: 4}.get(k, k)), np.delete(K, [4, 5])),
    ],
)
def test_the_clock_survives_poor_stamps(tmp_path, head, kept):
    run = run_of(write_bag(tmp_path / "run", "ros1", {"/odom": odometry(head)}))
    np.testing.assert_allclose(np.c_[run.t, run.q], np.c_[0.1 * K, MOTION][kept], atol=1e-6)


def twists(head):
    return topic("geometry_msgs/TwistStamped", lambda k: head(k) | {"twist": {"linear": {"x": k}}})


def test_commands_keep_their_place_in_a_slow_simulation(tmp_path):
    def head(k):
        return header(k, 10**9, STEP // 4)

    path = write_bag(
        tmp_path / "run", "ros1", {"/odom": odometry(head), "/a": TWIST, "/b": twists(head)}
    )
    run = run_of(path, inputs=["/a/linear/x", "/b/linear/x"])
    np.testing.assert_allclose(run.t, 0.025 * K[:-1], atol=1e-9)
    np.testing.assert_array_equal(run.u.T, [K[:-1], K[1:]])


@pytest.mark.parametrize(("poses", "commands"), [(0.4, 0), (0, 0.4), (0.4, 0.4), (-5, 0), (3, -9)])
def test_stamped_commands_have_no_false_delay(tmp_path, poses, commands):
    """Each sender's clock is ahead of the recorder's by the given seconds."""
    topics = {
        "/odom": odometry(lambda k: header(k, START + round(poses * 1e9))),
        "/cmd_vel": twists(lambda k: header(k, START + round(commands * 1e9))),
    }
    run = run_of(write_bag(tmp_path / "run", "ros1", topics), inputs=["linear.x"])
    steps = np.rint(10 * run.q[:, 2])
    assert len(steps) >= 29 and np.isin(steps - run.u[:, 0], [0, 1]).all()


def test_a_simulation_that_is_reset_gives_two_runs(tmp_path):
    topics = {"/odom": odometry(lambda k: header(k % 15, 10**9)), "/cmd_vel": TWIST}
    _, second = nonholo.read(write_bag(tmp_path / "run", "ros1", topics), inputs=["linear.x"]).runs
    np.testing.assert_allclose(np.c_[second.q, second.u], np.c_[MOTION, K - 1][15:], atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_damage_gives_one_plain_error(tmp_path, kind):
    path = write_bag(tmp_path / "run", kind, {"/odom": odometry()})
    file = next(path.glob("run.*")) if path.is_dir() else path
    whole = file.read_bytes()
    for content in (whole[: len(whole) // 2], b"", b"t,x\n0,1\n" * 99):
        file.write_bytes(content)
        with pytest.raises(InputError, match=r"expected a whole ROS bag.*reindex"):
            run_of(path)


def test_too_many_messages_are_refused(robot, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 50)
    with pytest.raises(InputError, match="60 rows"):
        run_of(robot, inputs=["linear.x"])
