"""Steer the true robot to a goal, with torques planned by differentiating a learned model.

python train.py system=robot hydra.run.dir=outputs/robot
python examples/steer_robot.py outputs/robot
"""

import argparse

import torch
from torch import Tensor

import nonholo
from nonholo.cli.hydra_setup import known_system

TIMES = torch.linspace(0, 3, 13, dtype=torch.float64)
REST = torch.zeros(3, dtype=torch.float64)
GOAL = torch.tensor([1.5, 1.0, 0.0, 0.0, 0.0], dtype=torch.float64)


def arrival(robot: nonholo.Mechanism, torques: Tensor, method: str) -> Tensor:
    """The final x, y and heading, then ẋ and the turn rate; the constraint fixes ẏ."""
    start = REST.expand(*torques.shape[1:-1], 3)
    path = robot.simulate(TIMES, q=start, qdot=start, u=torques, method=method)
    return torch.cat([path.q[-1], path.qdot[-1][..., [0, 2]]], -1)


def plan(model: nonholo.Mechanism) -> Tensor:
    """Newton's method, taking the least change of torque that would close the gap."""
    # At rest no torque moves the robot sideways, so the first guess drives ahead and brakes.
    torques = 0.1 * (1 - 2 * TIMES / TIMES[-1])[:, None].expand(-1, 2)
    for _ in range(12):
        # One copy of the plan for each entry of the gap gives its Jacobian in one backward pass.
        plans = torques[:, None].repeat(1, len(GOAL), 1).requires_grad_()
        gap = (arrival(model, plans, "rk4") - GOAL).diagonal()
        print(f"the model's gap: {gap.norm():.1e}")
        if gap.norm() < 1e-4:
            break
        jacobian = torch.autograd.grad(gap.sum(), plans)[0].transpose(0, 1).flatten(1)
        torques = torques - (torch.linalg.pinv(jacobian) @ gap.detach()).view_as(torques)
    return torques


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run of system=robot")
    parser.add_argument("constants", nargs="*", help="the run's system.* overrides, if any")
    arguments = parser.parse_args()
    torques = plan(nonholo.load(arguments.run))
    robot = known_system("system=robot", *arguments.constants)
    gap = arrival(nonholo.Mechanism(robot), torques, "dopri5") - GOAL
    print(f"Largest torque: {torques.abs().max():.3f} N m")
    print(
        f"The goal is at {GOAL[:2].tolist()}. The true robot misses it by {gap[:2].norm():.1e} m."
    )


if __name__ == "__main__":
    main()
