"""A spy in a rank's process, which writes its final state and last batch to a file."""

import torch

from nonholo.training.module import NonholoModule


def watch(target):
    def on_train_end(module):
        stepper = module.learner.stepper
        state = stepper.model.state_dict() | stepper.optimizer.flat
        torch.save({"state": state, "indices": stepper.indices}, target)

    NonholoModule.on_train_end = on_train_end
