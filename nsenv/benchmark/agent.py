"""What an agent is, and the base class of those whose updates are kernels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from nsenv.options import Array, UsageError, finite_array
from nsenv.problems.facts import FEEDBACKS, Facts
from nsenv.problems.kernels import OUT_MATRIX, OUT_VECTOR, STREAM, VECTOR, VOID, Kernel
from nsenv.problems.portable import Mutable
from nsenv.problems.streams import Purpose, Streams, Words

# move(x, scalars, vectors, stream, domain, feedback) leaves the next point to play in x.
MOVE = VOID(OUT_VECTOR, OUT_VECTOR, OUT_MATRIX, STREAM, VECTOR, VECTOR)
_NO_FEEDBACK = np.empty(0)


@runtime_checkable
class Agent(Protocol):
    """Any object with these three methods. An optional `feedbacks` tuple says what it can use."""

    def reset(self, facts: Facts, seed: int = 0) -> None: ...

    def act(self) -> Any: ...

    def observe(self, observation: Array) -> None: ...


def usable_feedbacks(agent: object) -> tuple[str, ...]:
    return tuple(getattr(agent, "feedbacks", FEEDBACKS))


def require_feedback(agent: object, feedback: str) -> None:
    if feedback not in (usable := usable_feedbacks(agent)):
        raise UsageError(
            f"{type(agent).__name__} cannot use {feedback} feedback; "
            f"it needs feedback={usable[0]!r}"
        )


def checked_feedback(observation: Any, facts: Facts) -> Array:
    """Return a finite copy of an observation, of the size that the facts promise."""
    feedback = finite_array("the observation", observation).ravel()
    size = facts.dim if facts.feedback == "gradient" else 1
    if feedback.size != size:
        raise UsageError(f"{facts.feedback} feedback has {size} number(s), not {feedback.size}")
    return feedback


@dataclass
class Program(Mutable):
    """An agent as two `MOVE` kernels and the arrays that hold all of its state.

    `start` sets the state up from the options in `scalars`, and `update` learns from one
    observation. The loop calls `start` again before each round listed in `restarts`.
    """

    start: Kernel
    update: Kernel
    scalars: Array
    vectors: Array = field(default_factory=lambda: np.empty((0, 0)))
    x: Array = field(default_factory=lambda: np.empty(0))
    stream: Words = field(default_factory=lambda: np.empty(0, np.uint64))
    restarts: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))


class CompiledAgent(ABC):
    """An agent that `compare` can run without returning to Python between rounds."""

    feedbacks: ClassVar[tuple[str, ...]] = FEEDBACKS
    facts: Facts
    program: Program

    @abstractmethod
    def build(self, facts: Facts) -> Program:
        """Return the kernels, the options as `scalars`, and room for the state."""

    def reset(self, facts: Facts, seed: int | None = 0) -> None:
        require_feedback(self, facts.feedback)
        self.program = self.build(facts)
        self.program.x = np.empty(facts.dim)
        self.program.stream = Streams.from_seed(agent_seed(seed), Purpose.AGENT).states[0]
        self.facts = facts.without_oracle()
        self.restart()

    def restart(self) -> None:
        """Forget what was learned. The random stream goes on."""
        self._move("start", _NO_FEEDBACK)

    def act(self) -> Array:
        return self._running().x.copy()

    def observe(self, observation: Any) -> None:
        self._running()
        self._move("update", checked_feedback(observation, self.facts))

    def compiled(self) -> Program | None:
        """Return the program, unless a subclass or the instance changed how the agent plays."""
        return self.program if plays_as(self, CompiledAgent) else None

    def _running(self) -> Program:
        if "program" not in vars(self):
            raise UsageError(f"call {type(self).__name__}.reset(facts, seed) first")
        return self.program

    def _move(self, kernel: str, feedback: Array) -> None:
        program, domain = self.program, self.facts.domain.packed
        move = getattr(program, kernel).dispatcher
        move(program.x, program.scalars, program.vectors, program.stream, domain, feedback)


def agent_seed(seed: int | None) -> int:
    """Return the seed, or a fresh one for None."""
    return int(np.random.default_rng().integers(2**63)) if seed is None else seed


def plays_as(agent: object, base: type) -> bool:
    """Say whether the agent still has `base`'s own methods for playing."""
    return all(
        getattr(getattr(agent, name, None), "__func__", None) is getattr(base, name, None)
        for name in ("act", "observe", "restart")
    )
