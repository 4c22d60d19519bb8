from collections import namedtuple

import pytest
import torch

from nonholo.data.sampling import draw_set, training_sets
from nonholo.data.streams import Stream
from nonholo.networks.learning.order import BatchOrder
from tests.support import settings_for, system_for

PARTICLE = system_for("particle")
Sets = namedtuple("Sets", ["train", "validation"])


def data_for(*overrides):
    return Sets(*training_sets(PARTICLE, settings_for(*overrides)))


def test_samples_are_seeded_and_the_three_sets_share_none():
    data = data_for("seed=0")
    assert (len(data.train), len(data.validation)) == (5000, 2000)
    assert torch.equal(data.train.q, data_for("seed=0").train.q)
    sets = [data.train, data.validation, draw_set(PARTICLE, settings_for(), Stream.TEST)]
    other_seed = data_for("seed=1")
    x = torch.cat([samples.q[:, 0] for samples in (*sets, other_seed.train, other_seed.validation)])
    assert len(x.unique()) == len(x)


def test_noise_is_the_mean_of_ten_relative_errors_on_the_training_data_alone():
    clean, noisy = data_for("noise=off"), data_for("noise=on")
    errors = (
        torch.cat([noisy.train.q / clean.train.q, noisy.train.motion / clean.train.motion], 1) - 1
    )
    assert errors.std(0).tolist() == pytest.approx([0.02 / 10**0.5] * 6, rel=0.04)
    assert (errors.T.corrcoef() - torch.eye(6)).abs().max() < 0.06
    assert not torch.equal(noisy.train.qdot, clean.train.qdot)
    assert torch.equal(noisy.train.motion_rate == 0, clean.train.motion_rate == 0)
    assert torch.equal(noisy.validation.motion_rate, clean.validation.motion_rate)


def test_each_epoch_is_a_new_shuffle_of_all_samples_from_any_starting_step():
    order = BatchOrder(12, 4, seed=3)
    first, second = (torch.cat([order[step] for step in steps]) for steps in ([0, 1, 2], [3, 4, 5]))
    assert sorted(first.tolist()) == sorted(second.tolist()) == list(range(12))
    assert not torch.equal(first, second)
    assert torch.equal(BatchOrder(12, 4, seed=3)[4], second[4:8])
