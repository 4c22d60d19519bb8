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
}


def main() -> None:
    parser = parser_with_jobs(__doc__)
    parser.add_argument("--trailers", type=int, nargs="+", default=[1, 2, 4, 8, 12, 17])
    parser.add_argument("--noisy", type=int, nargs="*", default=[2, 4, 6, 8])
    parser.add_argument("--samples", type=int, nargs="*", default=[48_000, 480_000])
    arguments = parser.parse_args()
    series = {"clean": arguments.trailers, "noisy": arguments.noisy}
    cases = {
        f"{kind} trailers, n = {count + 3}": [
            "system=trailers",
            f"system.trailers={count}",
            *["noise=on"] * (kind == "noisy"),
        ]
        for kind, counts in series.items()
        for count in counts
    }
    for count in arguments.samples:
        cases[f"disk, {count:,} samples"] = ["system=disk", f"system.samples.train={count}"]
    runs = measure_all(([*case, "model=mechanical"] for case in cases.values()), arguments.jobs)
    rows = [
        [name, *(short(run[k]) for k in COLUMNS)] for name, run in zip(cases, runs, strict=True)
    ]
    print_markdown(["", *COLUMNS.values()], rows)
    with paper_style():
        (figure, all_axes), left = panels(2, columns=2), iter(runs)
        for kind, counts in series.items():
            own = [next(left) for _ in counts]
            for axes, key in zip(all_axes, ("command_seconds", "force_error"), strict=True):
                axes.plot([k + 3 for k in counts], [run[key] for run in own], "o-", label=kind)
                axes.set(xlabel="Coordinates", ylabel=COLUMNS[key], xticks=range(4, 21, 4))
        all_axes[0].set_ylim(0)
        all_axes[0].legend()
        all_axes[1].set_yscale("log")
        write_results("scaling", {"runs": runs}, figure)


if __name__ == "__main__":
    main()
