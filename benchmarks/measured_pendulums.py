"""Forecasts of two real pendulums: our model against the textbook equations, fitted.

python -m benchmarks.measured_pendulums FOLDER

`textbook` and `samples` get the same samples, smoothing, starts, integrator and kinds of friction.
`table` gets the measured angles as a file, and smooths them itself.
benchmarks/measured_data.py says where to get the recordings.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import least_squares
from torch import Tensor

import nonholo
from benchmarks import measured_data
from benchmarks.common import print_markdown, short, write_results
from benchmarks.measured_data import Recording
from nonholo.cli.hydra_setup import compose_settings
from nonholo.data.samples import Samples
from nonholo.mechanics.lagrangian import LagrangianDynamics
from nonholo.models.layout import Layout
from nonholo.networks.models.lagrangian_networks import STICTION_SPEED
from nonholo.report.style import panels, paper_style
from nonholo.storage.run_folder import RunFolder
from nonholo.training.fitting import first_checkpoint, fit

ANGLES = ("theta1", "theta2")
HORIZONS = [0.25, 0.5, 1.0]


@dataclass
class Textbook(LagrangianDynamics):
    """Two rigid links: two ratios of inertias, two weights, two offsets of the vertical, and
    viscous, quadratic and dry friction on each link and in the joint."""

    coefficients: Tensor
    typical_speeds: Tensor
    coordinates = ANGLES

    def lagrangian(self, q: Tensor, qdot: Tensor) -> Tensor:
        (coupling, inertia), weights, offsets = self.coefficients[:6].view(3, 2)
        first, second = qdot.unbind(-1)
        bend = q[..., 0] - q[..., 1] + offsets[0] - offsets[1]
        kinetic = (first**2 + inertia * second**2) / 2 + coupling * first * second * bend.cos()
        return kinetic + (weights * (q + offsets).cos()).sum(-1)

    def applied_force(self, q: Tensor, qdot: Tensor, u: Tensor) -> Tensor:
        directions = qdot.new_tensor([[1, 0], [0, 1], [1, -1]])
        speed = qdot @ directions.T
        soft = STICTION_SPEED * (directions * self.typical_speeds).norm(dim=1)
        viscous, quadratic, dry = self.coefficients[6:].view(3, 3)
        return (
            -(speed * (viscous + quadratic * speed.abs()) + dry * (speed / soft).tanh())
            @ directions
        )


def least_squares_textbook(pieces: list[Samples]) -> Textbook:
    samples = Samples.joined(pieces)
    speeds, spread = samples.qdot.std(0), samples.motion_rate.std(0)

    def residuals(coefficients: np.ndarray) -> np.ndarray:
        equations = Textbook(torch.tensor(coefficients), speeds).euler_lagrange(
            samples.q, samples.qdot
        )
        return ((equations.solve()[0] - samples.motion_rate) / spread).detach().flatten().numpy()

    first = [0.2, 0.2, 80, 20, 0, 0, *[1e-3] * 9]
    best = least_squares(residuals, first, bounds=([-np.inf] * 6 + [0] * 9, np.inf), x_scale="jac")
    return Textbook(torch.tensor(best.x), speeds)


def fit_textbook(recording: Recording, seed: int) -> nonholo.Mechanism:
    return nonholo.Mechanism(least_squares_textbook(recording.train))


def fit_on_samples(recording: Recording, seed: int) -> nonholo.Mechanism:
    train, validation = Samples.joined(recording.train), Samples.joined(recording.validation)
    settings = compose_settings("model=lagrangian", "model.friction=true", f"seed={seed}")
    start = first_checkpoint(settings, Layout(ANGLES, ANGLES, 0), train)
    with tempfile.TemporaryDirectory() as scratch:
        fit(start, train, validation, RunFolder(Path(scratch)), 1)
        return nonholo.load(scratch)


def fit_on_table(recording: Recording, seed: int) -> nonholo.Mechanism:
    """From the measured angles, with every choice left to the defaults."""
    table = np.concatenate([np.c_[[run] * len(x), x] for run, x in enumerate(recording.measured)])
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "angles.csv"
        np.savetxt(file, table, delimiter=",", header=",".join(["run", *ANGLES]))
        return nonholo.fit(nonholo.read(file, angles=ANGLES, rate=recording.rate), seed=seed)


def forecast_errors(model: nonholo.Mechanism, recording: Recording) -> list[float]:
    """The median RMS angle error at each horizon, from a start every 0.1 s of the test pieces."""
    rate = recording.rate
    starts = [(x, i) for x in recording.test for i in range(0, len(x) - rate, rate // 10)]
    q, qdot = (torch.stack([getattr(x, name)[i] for x, i in starts]) for name in ("q", "qdot"))
    path = model.simulate([0, *HORIZONS], q=q, qdot=qdot, method="rk4", step=0.0025)
    true = torch.stack(
        [torch.stack([x.q[i + round(h * rate)] for x, i in starts]) for h in HORIZONS]
    )
    return (path.q[1:] - true).square().mean(-1).sqrt().nan_to_num(np.inf).median(1).values.tolist()


METHODS = {"textbook": fit_textbook, "samples": fit_on_samples, "table": fit_on_table}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    arguments = parser.parse_args()
    measured_data.require(parser, arguments.folder)
    torch.set_num_threads(1)
    errors: dict[str, dict[str, list[list[float]]]] = {}
    rows = []
    for read in (measured_data.multiarm, measured_data.ibm):
        recording = read(arguments.folder)
        errors[read.__name__] = {}
        for name in arguments.methods:
            seeds, began = [0] if name == "textbook" else arguments.seeds, time.monotonic()
            models = [METHODS[name](recording, seed) for seed in seeds]
            seconds = (time.monotonic() - began) / len(seeds)
            own = np.array([forecast_errors(model, recording) for model in models])
            errors[read.__name__][name] = own.tolist()
            cells = [f"{np.median(x):.3g}" + f" ({x.max():.3g})" * (len(x) > 1) for x in own.T]
            count = max(model.n_constraints for model in models)
            rows.append([read.__name__, name, str(count), *cells, short(seconds)])
    print_markdown(["Recording", "Model", "m", *(f"{h:g} s" for h in HORIZONS), "Time, s"], rows)
    with paper_style():
        figure, both = panels(2, height=2.4)
        for axes, (name, methods) in zip(both, errors.items(), strict=True):
            for method, values in methods.items():
                axes.semilogy(HORIZONS, np.median(values, 0), "o-", label=method)
            axes.set(title=name, xlabel="horizon (s)", ylabel="median angle error (rad)")
        both[0].legend()
        write_results("measured_pendulums", {"errors": errors}, figure)


if __name__ == "__main__":
    main()
