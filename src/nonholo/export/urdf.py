"""The user's URDF, with the fitted inertias and friction."""

import re
from typing import Any

from nonholo.components.recipe import Recipe
from nonholo.components.robots.inertia import ENTRIES, UPPER, about_the_centre
from nonholo.components.robots.robot import Robot
from nonholo.components.statement import Statement
from nonholo.errors import InputError
from nonholo.settings.urdf import text_of, xml_of

HELD = {"viscous": "damping", "dry": "friction"}
OPENING = " Fitted by nonholo."


def as_urdf(recipe: Recipe | None) -> tuple[str, list[str]]:
    """With what a URDF cannot hold, which a comment in it lists too."""
    from lxml import etree

    robot, statement = (recipe and recipe.component(x) for x in (Robot, Statement))
    if not (recipe and isinstance(robot, Robot) and isinstance(statement, Statement)):
        raise InputError(
            "This model has no URDF. Fit it with Physics(urdf=…), or export .c or .py."
        )
    tree = xml_of(str(statement.physics.urdf).encode())
    root = tree.getroot()
    elements = {(x.tag, x.get("name")): x for x in root}
    for link in (x for x in robot.links if x.name in robot.bases):
        mass, centre, inertia = about_the_centre(robot.inertia_of(link, recipe.values))
        inertial = _child(elements["link", link.name], "inertial")
        _child(inertial, "origin").attrib.update(
            {"xyz": " ".join(map(_number, centre)), "rpy": "0 0 0"}
        )
        _child(inertial, "mass").set("value", _number(mass))
        for name, value in zip(ENTRIES[4:], inertia[UPPER], strict=True):
            _child(inertial, "inertia").set(f"i{name}", _number(value))
    for link, place in zip(robot.links, robot.places, strict=True):
        for law, attribute in HELD.items() if place >= 0 else ():  # a mimic's is in its leader's
            value = recipe.values.get(("joint", law, place), 0.0) * link.is_free
            if value or elements["joint", link.joint].find("dynamics") is not None:
                _child(elements["joint", link.joint], "dynamics").set(attribute, _number(value))
    left_out = _left_out(recipe, robot, statement)
    for comment in tree.xpath(
        "//comment()[starts-with(., $a) or contains(., 'nonholo, checksum')]", a=OPENING
    ):
        root.append(comment)  # since only a child can be removed
        root.remove(comment)
    listed = "".join(f"\n    {x}" for x in left_out) or " nothing."
    listed = re.sub("-(?=-)", "- ", listed)  # no comment may hold two hyphens in a row
    root.insert(0, comment := etree.Comment(f"{OPENING} A URDF cannot hold:{listed} "))
    comment.tail = root.text
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text_of(tree)}\n', left_out


def _left_out(recipe: Recipe, robot: Robot, statement: Statement) -> list[str]:
    lines = [
        f"{robot.name_of(key, recipe.names)} = {value:.6g}"
        for key, value in recipe.values.items()
        if key[0] == "joint" and (key[3:] or key[1] not in HELD)
    ]
    lines += [
        f"{x.label(recipe.spellings)} = {value:.6g}"
        for x, value in recipe.terms.items()
        if not x.origin
    ]
    lines += ["the network"] * any(x.origin for x in recipe.terms)
    physics = statement.physics
    lines += [
        f"the force on {x}: {text}" for x, text in physics.forces.items() if not text.isidentifier()
    ]
    lines += [f"the state {x}, whose rate is {text}" for x, text in physics.states.items()]
    lines += [f"the lagrangian {physics.lagrangian}"] * (physics.lagrangian is not None)
    return lines + [f"that {name} rolls" for name in robot.roll]


def _child(element: Any, tag: str) -> Any:
    if element.find(tag) is None:
        element.append(element.makeelement(tag))
    return element.find(tag)


def _number(value: float) -> str:
    return repr(float(value))
