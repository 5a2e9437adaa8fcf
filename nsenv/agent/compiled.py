"""The base class of agents whose updates are kernels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from nsenv.agent.facts import Facts
from nsenv.agent.implied import ImpliedState, as_understood
from nsenv.agent.protocol import IMPLIED, agent_seed, checked_feedback
from nsenv.agent.state import AgentState
from nsenv.jit.streams import Purpose, Streams
from nsenv.options import Array, UsageError, finite_array


class CompiledAgent(ABC):
    """An agent that `compare` runs without returning to Python between rounds.

    A subclass keeps its options, lists the `feedbacks` that it can use, and writes `build`.

    >>> import nsenv
    >>> from nsenv.jit import kernel
    >>> class SignState(nsenv.AgentState):
    ...     step: float
    ...
    ...     @kernel
    ...     def update(self, gradient):
    ...         for i in range(self.x.size):
    ...             self.x[i] -= self.step if gradient[i] > 0 else -self.step
    ...         self.domain.move_inside(self.x)
    >>> class Sign(nsenv.CompiledAgent):
    ...     feedbacks = ("gradient",)
    ...
    ...     def build(self, facts):
    ...         return SignState(step=facts.domain.diameter / 100)
    >>> agent = Sign()
    >>> agent.reset(nsenv.Facts(nsenv.Box(0, 100)))
    >>> agent.observe([3.0])
    >>> agent.act()
    array([49.])
    """

    feedbacks: ClassVar[tuple[str, ...]] = IMPLIED
    facts: Facts
    state: AgentState

    @abstractmethod
    def build(self, facts: Facts) -> AgentState:
        """Return a new state, with the options in it and room for what it will learn."""

    def reset(self, facts: Facts, seed: int | None = 0) -> None:
        understood, implication = as_understood(self, facts)
        state = self.build(understood)
        stream = Streams.from_seed(agent_seed(seed), Purpose.AGENT).states[0]
        state.attach(facts.domain, facts.domain.center.copy(), stream)
        if implication is not None:
            state = ImpliedState.around(state, implication=implication)
        self.state, self.facts = state, facts.without_oracle()
        self.restart()

    def restart(self) -> None:
        """Forget what was learned. The random stream goes on."""
        self._running().start()

    def preview(self, context: Any) -> None:
        state, shown = self._running(), finite_array("the context", context).ravel()
        if shown.size != (size := self.facts.context.size):
            raise UsageError(f"the facts promise a context of {size} number(s), not {shown.size}")
        if size:
            state.preview(shown)

    def act(self) -> Array:
        return self._running().x.copy()

    def observe(self, observation: Any) -> None:
        self._running().update(checked_feedback(observation, self.facts))

    def compiled(self) -> AgentState | None:
        """Return the state, unless a subclass or the instance changed how the agent plays."""
        return self.state if plays_as(self, CompiledAgent) else None

    def _running(self) -> AgentState:
        if "state" not in vars(self):
            raise UsageError(f"call {type(self).__name__}.reset(facts, seed) first")
        return self.state


def plays_as(agent: object, base: type) -> bool:
    """Say whether the agent still has `base`'s own methods for playing."""
    return all(
        getattr(getattr(agent, name, None), "__func__", None) is getattr(base, name, None)
        for name in ("preview", "act", "observe", "restart")
    )
