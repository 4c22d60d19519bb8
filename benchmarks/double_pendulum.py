"""The LNN tutorial's data and test loss: our Lagrangian models, and its recipe in JAX.

pip install -e ".[benchmarks]" && python -m benchmarks.double_pendulum
"""

from benchmarks.common import measure_all, parser_with_jobs, print_markdown, short, write_results
from benchmarks.tutorial_in_jax import test_loss_after
from nonholo.cli.hydra_setup import compose_settings, known_system
from nonholo.data.sampling import draw_set, observe
from nonholo.data.streams import Stream
from nonholo.report.style import panels, paper_style

SYSTEM = "system=double_pendulum"
CASES = {
    "lagrangian": ["model=lagrangian"],
    "lnn": ["model=lnn"],
    "lagrangian, over 100 s": ["model=lagrangian", "system.horizon=100"],
    "lnn, next-step loss": ["model=lnn", "loss=next_step", "trainer.max_steps=4000"],
}
COLUMNS = {
    "test_loss": "Test loss",
    "energy_drift_percent": "Energy drift, %",
    "train_seconds": "Training, s",
    "command_seconds": "Command, s",
}


def main() -> None:
    parser = parser_with_jobs(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    commands = [[SYSTEM, *case, f"seed={arguments.seed}"] for case in CASES.values()]
    runs = dict(zip(CASES, measure_all(commands, arguments.jobs), strict=True))

    settings = compose_settings(SYSTEM)
    system = known_system(SYSTEM)
    train, test = (
        observe(system, draw_set(system, settings, x), "qdot") for x in (Stream.TRAIN, Stream.TEST)
    )
    seconds = runs["lagrangian"]["command_seconds"]
    loss, steps = test_loss_after(seconds, train, test, arguments.seed)
    runs["tutorial's recipe in JAX"] = {"test_loss": loss, "train_seconds": seconds, "steps": steps}

    rows = [
        [name, f"{run['steps']:,}", *(short(run.get(key)) for key in COLUMNS)]
        for name, run in runs.items()
    ]
    print_markdown(["", "Steps", *COLUMNS.values()], rows)
    with paper_style():
        figure, (axes,) = panels(1, height=2.2)
        axes.barh(list(runs), [run["test_loss"] for run in runs.values()], log=True)
        axes.set(xlabel="test loss", ylim=(len(runs) - 0.5, -0.5))
        write_results("double_pendulum", {"runs": runs}, figure)


if __name__ == "__main__":
    main()
