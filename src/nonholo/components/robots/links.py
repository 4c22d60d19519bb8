"""A URDF's links as plain data, each with the joint that carries it."""

import io
from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from nonholo.components.robots.inertia import parameters
from nonholo.errors import InputError
from nonholo.settings.urdf import text_of, xml_of

KINDS = {
    "revolute": "revolute",
    "continuous": "revolute",
    "prismatic": "prismatic",
    "fixed": "fixed",
}
NEEDED = {"link", "joint"}
MOST_LINKS = 500


class Link(NamedTuple):
    """`parent` is its place among the links, or −1 for the root. Matrices are flat, row by row.

    The joint's frame has this `origin` (3 × 4) in the parent's. The joint is at `gain` times the
    position of the one that it `follows`, plus `offset`. `inertia` has the file's ten parameters.
    `shape` is a collision "cylinder" or "sphere", with its `radius`, `centre` and `axle`.
    """

    name: str
    inertia: tuple[float, ...]
    parent: int = -1
    joint: str = ""
    kind: str = "fixed"
    number: int = -1  # of the joint, in the file
    origin: tuple[float, ...] = tuple(np.eye(3, 4).ravel().tolist())
    axis: tuple[float, ...] = (1.0, 0.0, 0.0)
    follows: str = ""
    gain: float = 1.0
    offset: float = 0.0
    damping: float = 0.0
    friction: float = 0.0
    shape: str = ""
    radius: float = 0.0
    centre: tuple[float, ...] = (0.0, 0.0, 0.0)
    axle: tuple[float, ...] = (0.0, 0.0, 1.0)

    @property
    def is_free(self) -> bool:
        """Whether its joint needs a coordinate, or a lock."""
        return self.kind != "fixed" and self.follows == self.joint


@lru_cache(4)
def links_of(text: str) -> tuple[Link, ...]:
    """Each comes after its parent."""
    robot = _parsed(text)
    names = [x.name for x in robot.links]
    _require_a_tree(names, robot.joints)
    own, carried = dict(zip(names, robot.links, strict=True)), {x.child for x in robot.joints}
    links = [_link(own[name]) for name in names if name not in carried]
    for place, link in enumerate(links):  # which grows meanwhile
        links += [
            _with_joint(_link(own[x.child]), x, robot.joints)._replace(parent=place, number=number)
            for number, x in enumerate(robot.joints)
            if x.parent == link.name
        ]
    if len(links) < len(names):
        lost = sorted({*names} - {x.name for x in links})
        raise InputError(
            f"The URDF has a loop through {', '.join(lost)}: expected a tree. Open it."
        )
    for link in links:
        if not all(np.isfinite(x).all() for x in link if not isinstance(x, str)):
            raise InputError(f"The URDF has a value that is no finite number at '{link.name}'.")
        amounts = {"mass": link.inertia[0], "damping": link.damping, "friction": link.friction}
        for name in (x for x in amounts if amounts[x] < 0):
            owner = link.name if name == "mass" else link.joint
            raise InputError(
                f"The URDF has the {name} {amounts[name]:g} at '{owner}': expected zero or more. "
                "Correct it there."
            )
    return tuple(links)


def _parsed(text: str) -> Any:
    """Only what the mechanics need goes to the library, so nothing else can fail or be opened."""
    import yourdfpy  # slow to import
    from lxml import etree

    root = xml_of(text.encode()).getroot()
    etree.strip_elements(root, etree.Comment, etree.ProcessingInstruction, "visual", "limit")
    root[:], root.attrib["name"] = [x for x in root if x.tag in NEEDED], "robot"
    for element in root.xpath(
        "link/collision[not(geometry/cylinder or geometry/sphere)]|.//*[contains(name(), ':')]"
    ):
        element.getparent().remove(element)
    if not 0 < len(root) <= 2 * MOST_LINKS:
        raise InputError(
            f"The URDF has {len(root)} links and joints: expected 1 to {2 * MOST_LINKS}."
        )
    for inertia in root.iterfind("link/inertial/inertia"):
        for moment in sorted({"ixx", "iyy", "izz"} - {*inertia.attrib}):
            raise InputError(
                f"The inertia of '{inertia.getparent().getparent().get('name')}' has no {moment}: "
                "expected ixx, iyy and izz. Add it, or remove the whole inertia."
            )
    try:
        file = io.BytesIO(text_of(root).encode())
        robot = yourdfpy.URDF.load(file, load_meshes=False, build_scene_graph=False).robot
        for joint in (x for x in robot.joints if x.dynamics):
            vars(joint.dynamics).update({k: float(x or 0) for k, x in vars(joint.dynamics).items()})
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The URDF has a malformed link or joint ({error}): expected a name on each, a parent "
            "and a child on each joint, and numbers with a decimal point."
        ) from None
    return robot


def _require_a_tree(names: list[str], joints: list[Any]) -> None:
    for kind, each in (("link", names), ("joint", [x.name for x in joints])):
        for name in (name for name, count in Counter(each).items() if count > 1):
            raise InputError(f"The URDF has two of the {kind} '{name}'. Rename one.")
    for joint in joints:
        for name in {joint.parent, joint.child} - {*names}:
            raise InputError(
                f"The joint '{joint.name}' names the link '{name}', which the URDF lacks."
            )
        if joint.type not in KINDS:
            raise InputError(
                f"The joint '{joint.name}' is {joint.type}: expected {', '.join(KINDS)}. For a "
                "root "
                "that moves, remove that joint, and name the root's pose with base=."
            )
    children = Counter(x.child for x in joints)
    for name in (name for name, count in children.items() if count > 1):
        raise InputError(
            f"The URDF has a loop: the link '{name}' has several parents. Expected a tree. Remove "
            "one of those joints, and let the others mimic."
        )
    if len(roots := [name for name in names if name not in children]) > 1:
        raise InputError(f"The URDF has the roots {', '.join(roots)}: expected one. Join them.")


def _frame(origin: np.ndarray | None) -> np.ndarray:
    """Entries that only rounding keeps from zero would fill the equations."""
    return np.eye(3, 4) if origin is None else origin[:3] * (np.abs(origin[:3]) > 1e-15)


def _flat(values: Any) -> tuple[float, ...]:
    return tuple(np.ravel(values).astype(float).tolist())


def _link(own: Any) -> Link:
    values = np.zeros(10)
    if (inertial := own.inertial) and inertial.mass:
        turn = _frame(inertial.origin)
        inertia = np.zeros((3, 3)) if inertial.inertia is None else inertial.inertia
        values = parameters(inertial.mass, turn[:, 3], turn[:, :3] @ inertia @ turn[:, :3].T)
    link = Link(own.name, _flat(values))
    rounds = [(x.geometry.cylinder or x.geometry.sphere, x) for x in own.collisions]
    if not rounds:
        return link
    shape, collision = max(rounds, key=lambda x: x[0].radius)
    frame, kind = _frame(collision.origin), "sphere" if collision.geometry.sphere else "cylinder"
    return link._replace(
        shape=kind, radius=shape.radius, centre=_flat(frame[:, 3]), axle=_flat(frame[:, 2])
    )


def _with_joint(link: Link, joint: Any, joints: list[Any]) -> Link:
    link = link._replace(
        joint=joint.name, kind=KINDS[joint.type], origin=_flat(_frame(joint.origin))
    )
    if link.kind == "fixed":
        return link
    if joint.axis.shape != (3,) or not joint.axis.any():
        raise InputError(
            f"The joint '{joint.name}' has the axis {joint.axis}: expected a direction."
        )
    if dynamics := joint.dynamics:
        link = link._replace(damping=dynamics.damping, friction=dynamics.friction)
    link = link._replace(axis=_flat(joint.axis / np.linalg.norm(joint.axis)))
    movable = {x.name: x for x in joints if x.type != "fixed"}
    while mimic := joint.mimic:
        if (joint := movable.pop(mimic.joint, None)) is None:
            raise InputError(
                f"The joint '{link.joint}' mimics '{mimic.joint}': expected a joint that moves by "
                "itself."
            )
        link = link._replace(
            gain=link.gain * mimic.multiplier, offset=link.offset + link.gain * mimic.offset
        )
    return link._replace(follows=joint.name)
