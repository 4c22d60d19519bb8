"""Writes a train.py command whose values survive the shell, Hydra and OmegaConf."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from nonholo.settings import CONFIG_DIR

# Text that Hydra takes as it stands: no signs of its grammar, and no number or constant.
PLAIN = r"(?!(?i:null|true|false|inf|nan)$)(-|\.{0,2}/)?[A-Za-z_][A-Za-z0-9_./-]*"


def train_command(system: Mapping[str, Any]) -> str:
    """`system` has keys of system=recording."""
    in_checkout = (CONFIG_DIR.parent / "train.py").exists()
    program = ["python", "train.py"] if in_checkout else ["nonholo-train"]
    settings = (f"system.{key}={written(value)}" for key, value in system.items())
    return shlex.join([*program, "system=recording", *settings])


def written(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(written, value))}]"
    if isinstance(value, dict):
        if all(re.fullmatch(PLAIN, key) for key in value):
            return "{" + ", ".join(f"{key}: {written(x)}" for key, x in value.items()) + "}"
        # Hydra cannot quote a key, so OmegaConf gets the whole mapping as text.
        text = json.dumps({key: _escaped(x) for key, x in value.items()}, ensure_ascii=False)
        return _quoted("${oc.create:" + _quoted(_escaped(text), Quote.single) + "}")
    if isinstance(value, str):
        return value if re.fullmatch(PLAIN, value) else _quoted(_escaped(value))
    return json.dumps(value)


def _escaped(text: str) -> str:
    """OmegaConf would look ${…} up, and halves the backslashes before it."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _quoted(text: str, quote: Quote = Quote.double) -> str:
    return QuotedString(text, quote).with_quotes()
