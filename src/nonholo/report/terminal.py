"""Tables and results, as text."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from nonholo.evaluation.results import Results
from nonholo.report.coefficients import Coefficients
from nonholo.report.formulas import as_line
from nonholo.report.tables import Table, metrics_table
from nonholo.storage.run_folder import RunFolder


def print_table(table: Table) -> None:
    console = Console(markup=False, highlight=False, emoji=False, force_jupyter=False)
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


def print_results(results: Results, folder: RunFolder | None) -> None:
    table = metrics_table(results)
    spellings, coefficients = results.model.spellings, []
    formulas = [
        f"  {as_line(x, spellings)}    (held-out error {x.error:.1e})" for x in results.formulas
    ]
    formulas += [f"  {as_line(x, spellings)}" for x in results.further_formulas]
    if results.shows_coefficients:
        coefficients = [
            f"  {x}" for x in repr(Coefficients.of(results.model, results.estimate)).splitlines()
        ]
    parts = [part for part in (formulas, coefficients, results.findings(), table.notes) if part]
    print_table(table._replace(notes=["\n\n".join("\n".join(part) for part in parts)]))
    if folder is not None:
        print(f"\nReport: {folder.report}", flush=True)
