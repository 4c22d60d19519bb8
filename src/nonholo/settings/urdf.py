"""A URDF as text. It is read at once, so that a run holds it. Nothing that it names is opened."""

import os
from pathlib import Path
from typing import Any

from nonholo.errors import InputError

LARGEST = 5_000_000  # bytes


def xml_of(data: bytes, label: str = "The URDF") -> Any:
    """lxml's tree. Gazebo's tags often have prefixes that nothing declares, which is harmless."""
    from lxml import etree

    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True)
    root = etree.fromstring(data.lstrip() or b" ", parser) if data.strip() else None
    faults = [x for x in parser.error_log.filter_from_errors() if x.domain_name != "NAMESPACE"]
    if faults or root is None or root.tag != "robot":
        fault = f"line {faults[0].line}: {faults[0].message}" if faults else "it has no <robot>"
        raise InputError(f"{label} cannot be read ({fault}): expected a URDF, which is XML.")
    if root.getroottree().docinfo.doctype:
        raise InputError(f"{label} has a DOCTYPE, which a URDF does not. Remove that line.")
    for element in root.iter(etree.Element):
        is_expression = element.tag not in ("mesh", "texture") and any(
            "${" in x or "$(" in x for x in element.attrib.values()
        )
        if "xacro" in element.tag or (is_expression and _is_mechanical(element)):
            raise InputError(
                f"{label} has a xacro macro in line {element.sourceline}: expected a plain URDF. "
                "Expand it first, as with: xacro robot.urdf.xacro > robot.urdf"
            )
    return root.getroottree()


def _is_mechanical(element: Any) -> bool:
    outermost = [element, *element.iterancestors()][-2:][0]
    return outermost.tag in ("link", "joint")


def text_of(tree: Any) -> str:
    from lxml import etree

    return str(etree.tostring(tree, encoding="unicode"))


def urdf_text(value: Any) -> Any:
    """From a file's name, or from the text itself."""
    if not isinstance(value, str | os.PathLike):
        return value
    if isinstance(value, str) and value.lstrip().startswith("<"):
        data, label = value.encode(), "The URDF"
    else:
        try:
            with Path(value).expanduser().open("rb") as file:
                data, label = file.read(LARGEST + 1), os.fspath(value)
        except OSError as error:
            raise InputError(
                f"Cannot read the URDF {value}: {error.strerror}. Check its path."
            ) from None
    if len(data) > LARGEST:
        raise InputError(
            f"{label} has over {LARGEST:,} bytes: expected a URDF without meshes in it."
        )
    return text_of(xml_of(data, label))
