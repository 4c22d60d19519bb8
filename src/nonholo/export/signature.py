"""A last line with a checksum, which tells an untouched export from a file of the user's."""

import re
import zlib
from pathlib import Path

COMMENTS = {".c": "/* {} */\n", ".py": "# {}\n", ".urdf": "<!-- {} -->\n"}
LINE = "Exported by nonholo, checksum {:08x}. Once edited, it is never overwritten."
OPENING = re.compile(r'(/\* |""")Equations of motion, learned by nonholo')


def signed(text: str, suffix: str) -> str:
    return text + COMMENTS[suffix].format(LINE.format(zlib.crc32(text.encode())))


def is_untouched_export(path: Path) -> bool:
    """Exports of nonholo 0.1 have no checksum, and are known by their opening words."""
    text = path.read_text(encoding="utf-8", errors="replace")
    if "nonholo, checksum" not in text:
        return bool(OPENING.match(text))
    body = text[: text.rfind("\n", 0, -1) + 1]
    return text == signed(body, path.suffix)
