"""`acceleration` for plain arrays, in a controller's inner loop."""

import math
from typing import Any

import numpy as np

from nonholo.models.fitted import FittedModel
from nonholo.models.vehicle import VehicleModel

PLAIN = frozenset({np.ndarray, list, tuple})
NO_INPUTS = np.zeros(0)


class QuickAcceleration:
    """Gives None for whatever needs more care: tensors, labels, bad shapes, a singular mass."""

    def __init__(self, model: FittedModel) -> None:
        self.model, self.n, self.k = model, len(model.coordinates), len(model.inputs)
        self.vehicle = model.vehicle if isinstance(model, VehicleModel) else None
        self.compiled: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)

    def __call__(self, q: Any, qdot: Any, u: Any) -> np.ndarray | None:
        if (u is None) == bool(self.k):
            return None
        u = NO_INPUTS if u is None else u
        if not (type(q) in PLAIN and type(qdot) in PLAIN and type(u) in PLAIN):
            return None
        if self.compiled is None and not self._compile():
            return None
        try:
            q, qdot, u = np.asarray(q), np.asarray(qdot), np.asarray(u)
            if self.vehicle and u.shape[-1:] == (self.k,):
                shaped = (self.vehicle.shaped(np, k, u[..., k]) for k in range(self.k))
                u = np.stack(list(shaped), -1)
            if q.shape == qdot.shape == (self.n,) and u.shape == (self.k,):
                result = self.compiled.acceleration(q, qdot, u)
                return result if math.isfinite(sum(result.tolist())) else None
            return self._batch(q, qdot, u)
        except (TypeError, ValueError, RuntimeError):  # they are no real numbers, or do not fit
            return None

    def _compile(self) -> bool:
        self.compiled = self.model.compiled()
        return self.compiled is not None

    def _batch(self, *arrays: np.ndarray) -> np.ndarray | None:
        batch = np.broadcast_shapes(*(x.shape[:-1] for x in arrays))
        fits = [x.shape[-1:] for x in arrays] == [(self.n,), (self.n,), (self.k,)]
        if not fits or math.prod(batch) > self.compiled.most_together:
            return None
        whole = (x.astype(float, casting="same_kind") for x in arrays)
        result = self.compiled.acceleration(
            *(np.broadcast_to(x, (*batch, x.shape[-1])) for x in whole)
        )
        return np.ascontiguousarray(result) if np.isfinite(result).all() else None
