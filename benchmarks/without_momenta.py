"""Constrained systems from (q, q̇, q̈) and their inputs alone.

python -m benchmarks.without_momenta
"""

from benchmarks.common import measure_all, parser_with_jobs, print_markdown, short, write_results
from nonholo.report.style import panels, paper_style

SYSTEMS = ["disk", "ball_hollow", "particle", "robot"]
COLUMNS = {
    "acceleration_error": "Acceleration error",
    "forecast_error": "Forecast error",
    "command_seconds": "Command, s",
}


def main() -> None:
    parser = parser_with_jobs(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    commands = [[f"system={x}", "model=lagrangian", f"seed={arguments.seed}"] for x in SYSTEMS]
    runs = measure_all(commands, arguments.jobs)
    rows = [
        [name, *(short(run[key]) for key in COLUMNS)]
        for name, run in zip(SYSTEMS, runs, strict=True)
    ]
    print_markdown(["System", *COLUMNS.values()], rows)
    with paper_style():
        figure, (axes,) = panels(1, height=1.8)
        axes.barh(SYSTEMS, [run["acceleration_error"] for run in runs], log=True)
        axes.set(xlabel="acceleration error")
        write_results("without_momenta", {"runs": runs}, figure)


if __name__ == "__main__":
    main()
