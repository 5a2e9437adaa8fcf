"""The vector twin of `VariationBudget`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from nsenv.envs.vector import Infos, drift_vector_env
from nsenv.options import UsageError
from nsenv.wrappers.budget import only_budget
from nsenv.wrappers.vector.infos import put


class VariationBudget(VectorWrapper):
    """Rewrite each episode, autoresets included, so that Var_{p,q} ≤ budget.

    The budget is a mean per round: the total of Besbes, Gur and Zeevi is T · Var_{∞,1}. See
    `nsenv.wrappers.VariationBudget` for the modes.
    """

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
        budget: float,
        p: float = math.inf,
        q: float = 1,
        mode: str = "scale",
    ) -> None:
        self._base = drift_vector_env(env, "vector.VariationBudget")
        self.budget = only_budget(env, budget, p, q, mode)
        self._was_reset = False
        super().__init__(env)

    def reset(self, *, seed: Any = None, options: Infos | None = None) -> tuple[Any, Infos]:
        observations, infos = self.env.reset(seed=seed, options=options)
        self._impose(infos)
        self._was_reset |= len(self._base.fresh) == self.num_envs
        return observations, infos

    def step(self, actions: Any) -> Any:
        if not self._was_reset:
            raise UsageError("call reset() on the VariationBudget, for all envs, before step()")
        result = self.env.step(actions)
        if self._base.fresh.size:
            self._impose(result[4])
        return result

    def _impose(self, infos: Infos) -> None:
        fresh = np.zeros(self.num_envs, dtype=bool)
        fresh[self._base.fresh] = True
        put(infos, fresh, budget=self.budget.limit, variation=self._base.impose(self.budget))
