"""The paper's table: four systems, clean and noisy, beside the published errors.

python -m benchmarks.paper_table --balls real printed --recipe
python -m benchmarks.paper_table --model mechanical --balls printed --seeds 0 1 2
python -m benchmarks.paper_table --model formula --noise on --seeds 0 1 2
"""

from statistics import median
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from benchmarks.common import measure_all, parser_with_jobs, print_markdown, short, write_results
from nonholo.evaluation.paper import RESULTS
from nonholo.report.style import panels, paper_style

ERRORS = {"force_error": "force error", "energy_error_percent": "energy error, %"}


class Cell(NamedTuple):
    system: str
    noisy: bool
    ball: str  # "real", "printed", or empty for another system

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.system, self.ball, "noisy" if self.noisy else ""]))

    @property
    def noise(self) -> str:
        return f"noise={'on' if self.noisy else 'off'}"

    def settings(self) -> list[str]:
        printed = ["system.unit_quaternion=false"] if self.ball == "printed" else []
        return [f"system={self.system}", self.noise, *printed]


Runs = dict[Cell, list[dict[str, Any]]]


def summary(runs: list[dict[str, Any]], key: str) -> str:
    values = [run[key] for run in runs]
    if len(values) == 1 or None in values:
        return short(None if None in values else values[0])
    return f"{short(median(values))} ({short(max(values))})"


def plot(runs: Runs) -> Figure:
    figure, both = panels(2, height=0.25 * len(runs) + 0.9)
    for axes, (key, label) in zip(both, ERRORS.items(), strict=True):
        for row, (cell, own) in enumerate(runs.items()):
            theirs = getattr(RESULTS[cell.system, cell.noisy], key)
            axes.plot(theirs, row, "x", color="0.3", label=None if row else "paper")
            ours = [run[key] for run in own]
            axes.plot(ours, [row] * len(own), "C0o", ms=4, label=None if row else "nonholo")
        axes.set(xscale="log", xlabel=label, yticks=[], ylim=(len(runs) - 0.5, -0.5))
    both[0].set_yticks(range(len(runs)), [cell.name for cell in runs])
    figure.legend(*both[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def main() -> None:
    parser = parser_with_jobs(__doc__)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--noise", nargs="+", choices=["off", "on"], default=["off", "on"])
    parser.add_argument("--balls", nargs="+", choices=["real", "printed"], default=["real"])
    parser.add_argument("--recipe", action="store_true", help="the published one, for as long")
    arguments = parser.parse_args()
    cells = [
        Cell(system, noisy, ball)
        for system, noisy in RESULTS
        if ("on" if noisy else "off") in arguments.noise
        for ball in (arguments.balls if system.startswith("ball") else [""])
    ]
    commands = [
        [*cell.settings(), f"model={arguments.model}", f"seed={seed}"]
        for cell in cells
        for seed in arguments.seeds
    ]
    results = iter(measure_all(commands, arguments.jobs))
    runs: Runs = {cell: [next(results) for _ in arguments.seeds] for cell in cells}

    as_printed = [cell for cell in cells if arguments.recipe and cell.ball != "real"]
    commands = [
        [
            f"experiment=paper_{cell.system}",
            cell.noise,
            f"trainer.max_time={max(run['train_seconds'] for run in runs[cell]):.1f}",
            *(["trainer.threads=1"] if arguments.jobs > 1 else []),
        ]
        for cell in as_printed
    ]
    recipe = dict(zip(as_printed, measure_all(commands, arguments.jobs), strict=True))

    rows = []
    for cell, own in runs.items():
        row = [cell.name]
        for key in ERRORS:
            row += [summary(own, key), short(getattr(RESULTS[cell.system, cell.noisy], key))]
        row += [summary(own, key) for key in ("rollout_error", "train_seconds", "command_seconds")]
        if recipe:
            row.append(" / ".join(short(recipe[cell][k]) for k in ERRORS) if cell in recipe else "")
        rows.append(row)
    header = [
        "System",
        "Force",
        "Paper",
        "Energy, %",
        "Paper",
        "Rollout",
        "Training, s",
        "Command, s",
    ]
    print_markdown(header + (["Recipe, same time"] if recipe else []), rows)
    everything = [run for own in runs.values() for run in own]
    print(f"\nPeak memory: {max(run['peak_gb'] for run in everything):.2f} GB")
    with paper_style():
        record = {"runs": everything, "recipe": list(recipe.values())}
        write_results(f"paper_table_{arguments.model}", record, plot(runs))


if __name__ == "__main__":
    main()
