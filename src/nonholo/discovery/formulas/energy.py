"""A formula for H or L: the plainest candidate that does about as well as the model."""

from dataclasses import replace
from functools import partial
from itertools import islice

from nonholo.data.samples import Samples, thinned
from nonholo.discovery.formulas import from_accelerations, from_momenta
from nonholo.discovery.formulas.energy_terms import WORST_ERROR
from nonholo.discovery.formulas.terms import Factor, Formula, with_best_factors
from nonholo.models.families import LagrangianModel, LearnedModel

REFIT_SAMPLES = 4000
SCORED_SAMPLES = 1000


def energy_formula(
    model: LearnedModel, train: Samples, validation: Samples, test: Samples
) -> Formula | None:
    """Fitted on `train`, accepted on `validation`, and scored on `test`."""
    train = thinned(train, REFIT_SAMPLES)
    validation, test = (thinned(x, SCORED_SAMPLES) for x in (validation, test))
    if isinstance(model, LagrangianModel):
        candidates = partial(from_accelerations.candidates, model)
        error = partial(from_accelerations.error, model)
    else:
        candidates, error = (
            partial(from_momenta.candidates, model),
            partial(from_momenta.error, model),
        )
    own = error(None, validation)
    if not own < 2 * WORST_ERROR:
        return None
    allowed = min(max(3 * own, 1e-4), 1.1 * own + 0.01, WORST_ERROR)

    def search(factors: list[Factor]) -> list[Formula]:
        scored = (replace(x, error=error(x, validation)) for x in candidates(factors, train))
        return list(islice((x for x in scored if x.error <= allowed), 1))

    used = model.energy_network.features.used[: len(model.coordinates)].tolist()
    found = with_best_factors(search, 1, train.q.numpy(), model.layout.is_angle, used)
    return replace(found[0], error=error(found[0], test)) if found else None
