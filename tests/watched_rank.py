"""train.py with a spy, which writes this rank's final state and last batch to a file."""

import sys

import torch

from nonholo.cli.train import main
from nonholo.training.module import NonholoModule


def on_train_end(module):
    stepper = module.learner.stepper
    state = stepper.model.state_dict() | stepper.optimizer.flat
    torch.save({"state": state, "indices": stepper.indices}, target)


if __name__ == "__main__":
    target = sys.argv.pop(1)
    NonholoModule.on_train_end = on_train_end
    main()
