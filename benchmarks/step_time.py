"""The time of a training step on one thread, and its share of this machine's matrix rate.

python -m benchmarks.step_time
"""

import statistics
import time
from collections.abc import Callable

import torch

from benchmarks.common import print_markdown, write_results
from benchmarks.in_process import Bench
from nonholo.report.style import panels, paper_style

COMMON = ["system=disk", "system.samples.train=8000", "model.symmetries=false"]
NETWORKS = {"three_network": ["energy", "rows", "multipliers"], "mechanical": ["energy", "rows"]}


def milliseconds(action: Callable[[], object], repeats: int) -> float:
    """The median of five rounds."""
    rounds = []
    for _ in range(5):
        began = time.perf_counter()
        for _ in range(repeats):
            action()
        rounds.append(1e3 * (time.perf_counter() - began) / repeats)
    return statistics.median(rounds)


def warm_bench(family: str, width: int, *overrides: str) -> Bench:
    shapes = [
        f"model.{name}.{key}" for name in NETWORKS[family] for key in ("depth=2", f"width={width}")
    ]
    bench = Bench(*COMMON, f"model={family}", *shapes, *overrides)
    bench.train(range(400))  # past the steps in which SOAP refreshes its bases more often
    return bench


def step_time(bench: Bench) -> float:
    return milliseconds(lambda: bench.train(range(40)), 5) / 40


def measure(family: str, gflops: float) -> dict[str, float]:
    bench = warm_bench(family, 64)
    stepper = bench.learner.stepper
    assert stepper is not None
    with torch.profiler.profile(with_flops=True) as profile:
        stepper.terms_and_gradient()
    products = sum(event.flops for event in profile.key_averages() if event.key == "aten::mm")
    rotations = sum(4 * weight.numel() * sum(weight.shape) for weight in stepper.weights)
    step = step_time(bench)
    return {
        "step, ms": step,
        "in float64, ms": step_time(warm_bench(family, 64, "trainer.precision=64")),
        "at width 2 and batch 2, ms": step_time(warm_bench(family, 2, "trainer.batch_size=2")),
        "gradient by tape, ms": milliseconds(stepper.tape or stepper.terms_and_gradient, 100),
        "gradient by autograd, ms": milliseconds(stepper.terms_and_gradient, 30),
        "share of the matrix rate, %": (products + rotations) / step / gflops / 1e4,
    }


def main() -> None:
    torch.set_num_threads(1)
    matrix = torch.randn(1024, 1024)
    gflops = 2 * 1024**3 / milliseconds(lambda: matrix @ matrix, 5) / 1e6
    results = {family: measure(family, gflops) for family in NETWORKS}
    keys = list(results["mechanical"])
    print(f"Matrix rate: {gflops:.0f} GFLOP/s in float32")
    print_markdown(["", *results], [[k, *(f"{r[k]:.3g}" for r in results.values())] for k in keys])
    with paper_style():
        figure, both = panels(2, height=2.2)
        for axes, (family, result) in zip(both, results.items(), strict=True):
            axes.barh([k.removesuffix(", ms") for k in keys[:5]], [result[k] for k in keys[:5]])
            axes.set(title=family, xlabel="ms", ylim=(4.5, -0.5))
        write_results("step_time", {"gflops": gflops, "families": results}, figure)


if __name__ == "__main__":
    main()
