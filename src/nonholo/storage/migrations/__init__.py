"""From the contents of an archive of one format version to those of the next.

A migration works on plain data and imports nothing else of nonholo, so that no later change to the
package can alter how an old file is read.
"""

from collections.abc import Callable
from typing import Any

from nonholo.storage.migrations import format_1, format_2

# MIGRATIONS[v] takes version v to v + 1.
MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {
    1: format_1.migrated,
    2: format_2.migrated,
}
