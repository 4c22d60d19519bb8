"""From what batch size a second process, or a GPU, shortens the training.

python -m benchmarks.devices
"""

import argparse

import torch

from benchmarks.common import measure, print_markdown, short, write_results
from nonholo.report.style import panels, paper_style

COMMON = ["system=disk", "model.symmetries=false", "system.horizon=0.1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, nargs="+", default=[256, 1024, 4096])
    arguments = parser.parse_args()
    setups = {
        "1 CPU process": ["trainer=cpu"],
        "2 CPU processes": ["trainer=cpu", "trainer.devices=2"],
    }
    if torch.cuda.is_available():
        setups["1 GPU"] = ["trainer=gpu"]
    times: dict[str, list[float]] = {name: [] for name in setups}
    for batch in arguments.batches:
        steps = max(500, 512_000 // batch)
        for name, setup in setups.items():
            run = measure(
                [*COMMON, *setup, f"trainer.batch_size={batch}", f"trainer.max_steps={steps}"]
            )
            times[name].append(1e3 * run["train_seconds"] / steps)
    rows = [[name, *(f"{value:.1f}" for value in values)] for name, values in times.items()]
    print_markdown(["ms a step, at batch size", *map(short, arguments.batches)], rows)
    with paper_style():
        figure, (axes,) = panels(1, height=2.8)
        for name, values in times.items():
            axes.loglog(arguments.batches, values, "o-", label=name)
        axes.set(xlabel="batch size", ylabel="ms a step")
        axes.legend()
        write_results("devices", {"batches": arguments.batches, "milliseconds": times}, figure)


if __name__ == "__main__":
    main()
