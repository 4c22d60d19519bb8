"""Time, peak memory and errors with ten times the samples, and with more coordinates.

python -m benchmarks.scaling
"""

from benchmarks.common import measure_all, parser_with_jobs, print_markdown, short, write_results
from nonholo.report.style import panels, paper_style

COLUMNS = {
    "command_seconds": "Command, s",
    "peak_gb": "Peak memory, GB",
    "val_error": "Vector field error",
    "force_error": "Force error",
    "rollout_error": "Rollout error",
}


def main() -> None:
    parser = parser_with_jobs(__doc__)
    parser.add_argument("--trailers", type=int, nargs="+", default=[1, 2, 4, 6, 8, 12])
    arguments = parser.parse_args()
    cases = {
        f"trailers: {count}, n = {count + 3}": ["system=trailers", f"system.trailers={count}"]
        for count in arguments.trailers
    }
    for count in (48_000, 480_000):
        cases[f"disk, {count:,} samples"] = ["system=disk", f"system.samples.train={count}"]
    runs = measure_all(([*case, "model=mechanical"] for case in cases.values()), arguments.jobs)
    rows = [
        [name, *(short(run[k]) for k in COLUMNS)] for name, run in zip(cases, runs, strict=True)
    ]
    print_markdown(["", *COLUMNS.values()], rows)
    with paper_style():
        figure, all_axes = panels(4, columns=2)
        for axes, (key, label) in zip(all_axes, COLUMNS.items(), strict=False):
            axes.plot([k + 3 for k in arguments.trailers], [run[key] for run in runs[:-2]], "o-")
            axes.set(xlabel="$n$", ylabel=label, yscale="log" if "error" in key else "linear")
        write_results("scaling", {"runs": runs}, figure)


if __name__ == "__main__":
    main()
