"""An env's checked options: all that the single env and the vector env have in common."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import gymnasium as gym
import numpy as np

from nsenv.agent.facts import Facts
from nsenv.envs.builders import build_problem, builder_options
from nsenv.envs.draws import DRAWABLE
from nsenv.envs.variants import Episode, Variant, Variants
from nsenv.jit.portable import Cached
from nsenv.options import UsageError, choice, parameters, positive, whole
from nsenv.problems.comparators import comparator_kind
from nsenv.problems.context import Context
from nsenv.problems.feedback import feedback_kind
from nsenv.problems.feedback.base import Feedback
from nsenv.problems.movement import Movement
from nsenv.problems.rounds import REWARDS

RENDER_MODES = ("rgb_array", "human")
_GIB = 2**30


def new_metadata(**more: Any) -> dict[str, Any]:
    """Each env owns its metadata, since vector envs write to it."""
    return {"render_modes": list(RENDER_MODES), "render_fps": 30, **more}


def problem_options(problem: str) -> list[str]:
    """Return every option of an id, given the `problem` in its spec's kwargs."""
    return list(dict.fromkeys([*builder_options(problem), *parameters(EnvConfig)[1:]]))


class EnvConfig(Cached):
    """The options that every id takes. See `DriftEnv` for their meaning."""

    def __init__(
        self,
        problem: str,
        feedback: str = "gradient",
        noise: float | None = None,
        noise_kind: Any = "gaussian",
        reward: str = "loss",
        render_mode: str | None = None,
        memory_limit: float = 4.0,
        delay: int = 0,
        queries: int = 1,
        movement_cost: float = 0.0,
        movement_norm: int = 2,
        features: Any = None,
        forecast: int = 0,
        notice: bool = False,
        comparator: str | None = None,
        **options: Any,
    ) -> None:
        self.feedback, self.reward = feedback, choice("reward", reward, REWARDS)
        self.render_mode = render_mode and choice("render_mode", render_mode, RENDER_MODES)
        self.memory_limit = positive("memory_limit", memory_limit)
        self.delay, self.queries = whole("delay", delay, 0), whole("queries", queries)
        self.movement = movement = Movement(movement_cost, movement_norm)
        kind = feedback_kind(feedback)

        self._own_options = own = builder_options(problem)
        for name in options.keys() - own:
            choice("option", name, problem_options(problem))
        if "feedback" in own:
            options["feedback"] = feedback
        drawable = {name: options.pop(name) for name in DRAWABLE if name in options}
        build = partial(build_problem, problem, options, features)
        self.variants = Variants(build, drawable | {"noise": noise}, noise_kind)
        #: Where options are drawn, one episode's problem and noise stand for all.
        self.problem = made = self.variants.first.problem
        self.noise = self.variants.first.noise
        self.loss, self.domain = made.loss, made.loss.domain
        #: The steps of an episode.
        self.horizon = made.horizon * self.queries
        shown = made.drift.feature_count if made.features is None else made.features.shape[1]
        self.context = Context(shown, notice, forecast, made.width if forecast else 0)
        self.feedback_size = kind.size(self.domain.dim, made.width)
        self.action_shape = (self.domain.dim,)
        self.observation_size = self.feedback_size + self.context.size
        reference = comparator or ("path" if movement.weight else "minimum")
        self.comparator = comparator_kind(reference)(self.queries, movement.weight, movement.norm)
        self._refuse_senseless(has_noise=noise is not None)
        self.require_memory(episodes=1)
        self.comparator.require(self.loss, made.horizon)
        self.variants.try_out()

    def changed_variants(self, variants: Variants, options: Mapping[str, Any] | None) -> Variants:
        """Return the variants that hold from a reset with these options on."""
        if not options:
            return variants
        for name in set(DRAWABLE) & options.keys() - {"noise", *self._own_options}:
            raise UsageError(f"this problem has no option {name!r}")
        return variants.changed(options)

    def _refuse_senseless(self, has_noise: bool) -> None:
        problem, context, moves = self.problem, self.context, self.movement.weight > 0
        reveals = feedback_kind(self.feedback).reveals_theta
        faults = {
            "reward='observed' needs feedback='value'": (
                self.reward == "observed" and self.feedback != "value"
            ),
            "reward='observed' is the value alone, and would leave out the movement_cost": (
                self.reward == "observed" and moves
            ),
            "with queries, feedback='full' would reveal θ while its loss is still charged": (
                reveals and self.queries > 1
            ),
            f"with delay={self.delay}, no feedback arrives within the horizon": (
                self.delay >= self.horizon
            ),
            f"forecast={context.forecast} reaches beyond the horizon": (
                context.forecast > problem.horizon
            ),
            "forecast on a table would show the scored rows as they are; state its error with "
            "noise=, or give a column of real forecasts in features=": (
                context.forecast and problem.replay is not None and not has_noise
            ),
            "notice needs a built-in drift: a table or a function does not say where it jumps": (
                context.notice and not problem.drift.is_synthetic
            ),
        }
        for cause, applies in faults.items():
            if applies:
                raise UsageError(cause)

    def require_memory(self, episodes: int) -> None:
        """Refuse at once if the tables of this many simultaneous episodes exceed the limit."""
        problem, dim = self.problem, self.domain.dim
        width = problem.width + self.context.features + self.context.notice
        kept = (width + self.queries) * (1 if problem.is_fixed else episodes)  # θ and references
        passing = (problem.drift.tables - 1) * width + (dim + 2) * self.queries  # to draw and score
        waiting = episodes * (self.delay * self.feedback_size + self.context.size)
        size = 8 * (problem.horizon * (kept + passing) + waiting) / _GIB
        if size > self.memory_limit:
            raise UsageError(
                f"{episodes} episode(s) of {self.horizon} rounds in {dim} dimensions would need "
                f"{size:.3g} GiB, over the limit of {self.memory_limit:g} GiB; lower the horizon "
                "or raise memory_limit (in GiB)"
            )

    def action_space(self) -> gym.spaces.Box:
        low, high = self.domain.low.astype(np.float32), self.domain.high.astype(np.float32)
        return gym.spaces.Box(low, high, dtype=np.float32)

    def observation_space(self) -> gym.spaces.Box:
        parts = feedback_kind(self.feedback).bounds, Feedback.bounds
        low, high = np.repeat(parts, [self.feedback_size, self.context.size], axis=0).T
        return gym.spaces.Box(low, high, dtype=np.float64)

    def _facts_of(self, variant: Variant) -> Facts:
        problem, reveals = variant.problem, feedback_kind(self.feedback).reveals_theta
        return Facts(
            *(self.domain, self.feedback, self.horizon, variant.noise.sd),
            *(problem.loss.strong_convexity, problem.loss.smoothness, problem.gradient_bound()),
            delay=self.delay,
            queries=self.queries,
            movement_cost=self.movement.weight,
            movement_norm=self.movement.norm,
            context=self.context,
            loss=problem.loss if reveals else None,
            theta_size=problem.width if reveals else None,
        )

    @cached_property
    def _usual_facts(self) -> Facts:
        return self._facts_of(self.variants.first)

    def facts(self, episode: Episode | None = None) -> Facts:
        """Return what an agent may know of this episode, or of every one if there is none yet.

        It holds copies, since torch and others can write even to a read-only array.
        """
        facts, changes = self._usual_facts, dict[str, Any]()
        if episode is None:
            varied = self.variants.varied
            changes |= {"noise": None} if "noise" in varied else {}
            changes |= {"smoothness": None, "gradient_bound": None} if "condition" in varied else {}
        else:
            problem, budget = episode.variant.problem, episode.budget
            if episode.variant is not self.variants.first:
                facts = self._facts_of(episode.variant)
            stretched = episode.is_rewritten and budget is not None and budget.mode == "match"
            if stretched or not (problem.is_confined or problem.is_fixed):
                changes["gradient_bound"] = problem.gradient_bound(episode.sequence.theta)
            changes["oracle"] = episode.oracle
        loss = facts.loss and facts.loss.lent()
        return facts.amended(domain=facts.domain.lent(), loss=loss, **changes)
