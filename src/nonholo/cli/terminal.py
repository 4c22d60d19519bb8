"""What the commands print."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from nonholo.errors import NonholoError

if TYPE_CHECKING:
    from nonholo.analysis.evaluation import Evaluation
    from nonholo.analysis.tables import Table
    from nonholo.storage.run_folder import RunFolder


def print_error(error: object) -> None:
    print(f"error: {error}", file=sys.stderr, flush=True)


def exit_on_error(command: Callable[[], None]) -> None:
    try:
        command()
    except NonholoError as error:
        print_error(error)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        print_error("Stopped by SIGINT.")
        sys.exit(130)


def print_table(table: "Table") -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    grid = RichTable(box=box.SIMPLE_HEAD)
    for heading in table.header:
        grid.add_column(heading, overflow="fold")
    for row in table.rows:
        grid.add_row(*row)
    if not console.is_terminal:
        console.width = 200  # a log file has no edge to fold at
    console.print(f"\n{table.title}", style="bold")
    console.print(grid)
    for note in table.notes:
        console.print(note, soft_wrap=True)


def print_results(evaluation: "Evaluation", folder: "RunFolder") -> None:
    from nonholo.analysis.tables import metrics_table

    table = metrics_table(evaluation)
    findings = evaluation.findings()
    print_table(table._replace(notes=[" ".join(findings), *table.notes]) if findings else table)
    print(f"\nReport: {folder.report}", flush=True)
