"""Force error against training time, for five methods on one system, each on one thread.

pip install -e ".[benchmarks]" && python -m benchmarks.error_against_time
"""

import argparse
import copy
import time

from pytorch_optimizer import SOAP

from benchmarks.common import print_markdown, short, write_results
from benchmarks.in_process import Bench
from nonholo.data.sampling import draw_points
from nonholo.data.streams import Stream
from nonholo.evaluation.metrics import force_error
from nonholo.evaluation.states import States
from nonholo.networks.learning.learner import Learner
from nonholo.networks.learning.stepper import Stepper
from nonholo.report.style import panels, paper_style

POINTS = 30


class LibrarySoapLearner(Learner):
    """The same training, with pytorch-optimizer's SOAP at our rate, betas and refresh interval."""

    def _new_stepper(self) -> Stepper:
        stepper, own = super()._new_stepper(), self.settings.optimizer
        assert own.refresh_every is not None
        groups = [{k: g[k] for k in ("name", "params")} for g in stepper.optimizer.param_groups]
        stepper.optimizer = SOAP(
            groups, own.lr, own.betas, weight_decay=0.0, precondition_frequency=own.refresh_every
        )
        return stepper


def curve(bench: Bench, seconds: float) -> list[tuple[float, float]]:
    """(training time, test error of the best model so far). Scoring is off the clock."""
    learner, progress, system = bench.learner, bench.learner.progress, bench.system
    test = draw_points(system, 1000, Stream.TEST.generator(bench.settings.seed))
    true, best = States.of(system, test).force, copy.deepcopy(learner.model)
    points: list[tuple[float, float]] = []
    while not learner.finished:
        steps = learner.steps_to_validation()
        for first in range(0, len(steps) or 1, 50):
            began = time.perf_counter()
            bench.train(steps[first : first + 50])
            if first + 50 >= len(steps) or learner.spent >= 1:
                learner.record_validation(learner.validation.terms(learner.loss))
            progress.seconds += time.perf_counter() - began
            if learner.finished:
                break
        if learner.finished or progress.seconds >= len(points) * seconds / POINTS:
            best.load_state_dict(progress.best.weights)
            force = States.of(best, test).force
            error = force_error(force, true, system.undetermined_forces(test.q))
            points.append((progress.seconds, error))
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--system", default="disk", help="one of the paper's, as printed")
    parser.add_argument("--seconds", type=float, default=30.0)
    arguments = parser.parse_args()
    common = [
        "trainer.max_steps=null",
        f"trainer.max_time={arguments.seconds}",
        "trainer.threads=1",
    ]
    tuned = [f"system={arguments.system}"]
    tuned += ["system.unit_quaternion=false"] if arguments.system.startswith("ball") else []
    methods: dict[str, tuple[list[str], type[Learner]]] = {
        "published recipe": ([f"experiment=paper_{arguments.system}"], Learner),
        "three networks, Adam": ([*tuned, "optimizer=adam"], Learner),
        "three networks, library SOAP": (tuned, LibrarySoapLearner),
        "three networks": (tuned, Learner),
        "mechanical": ([*tuned, "model=mechanical"], Learner),
    }
    curves, rows = {}, []
    for name, (overrides, learner) in methods.items():
        bench = Bench(*overrides, *common, learner=learner)
        curves[name] = curve(bench, arguments.seconds)
        rows.append([name, f"{bench.learner.progress.step:,}", short(curves[name][-1][1])])
    print_markdown(["Method", "Steps", "Force error"], rows)
    with paper_style():
        figure, (axes,) = panels(1, height=3.6)
        for name, points in curves.items():
            axes.semilogy(*zip(*points, strict=True), label=name)
        axes.set(xlabel="training time (s)", ylabel="force error", title=arguments.system)
        figure.legend(loc="outside lower center", ncols=2, fontsize=9)
        write_results("error_against_time", {"curves": curves}, figure)


if __name__ == "__main__":
    main()
