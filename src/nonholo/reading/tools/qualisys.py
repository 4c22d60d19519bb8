"""Qualisys's 6DOF export: for each body X, Y, Z, three angles, a residual, and Rot[0] to Rot[8]."""

from dataclasses import replace

from nonholo.reading.table import Table

PARTS = ["X", "Y", "Z", "Roll", "Pitch", "Yaw", "Residual", *(f"Rot[{k}]" for k in range(9))]


def name_bodies(table: Table) -> None:
    """Only the X has its body's name. The angles go, since the project's settings define them."""
    parts = [column.part for column in table.columns]
    ends = [place + 1 for place, part in enumerate(parts) if part == PARTS[-1] and place >= 15]
    starts = [end - 16 for end in ends if parts[end - 10 : end] == PARTS[6:]]
    for start in reversed(starts):
        block = table.columns[start : start + len(PARTS)]
        body = block[0].part.removesuffix("X").strip()
        for place, part in enumerate(PARTS):
            heading = f"{body} {part}" if len(starts) > 1 else part
            column = replace(block[place].renamed(heading), body=body, part=part)
            column.stated_unit, column.matrix_order = "mm" if place < 3 else "", "columns"
            block[place] = column
        table.columns[start : start + len(PARTS)] = block[:3] + block[6:]
        table.tool = "Qualisys"
