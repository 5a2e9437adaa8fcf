"""What a compiled agent remembers, and the kernels that change it."""

from __future__ import annotations

from typing import Any, Self

from nsenv.jit import OutVector, Stream, Struct, Vector, copy, kernel
from nsenv.jit.portable import Mutable
from nsenv.jit.streams import Words
from nsenv.options import Array
from nsenv.problems.domains import Domain


class AgentState(Mutable, Struct):
    """A compiled agent's options and memory as fields, and its rule as kernels.

    Each kernel leaves the next point to play in `x`. `CompiledAgent` sets the three fields below:
    `domain.move_inside(x)` projects, and `nsenv.jit.streams.normal(stream)` draws seeded numbers.

    >>> import nsenv
    >>> state = nsenv.AgentState(domain=nsenv.Box(0, 4), x=[0.0], stream=[0, 0, 0, 0])
    >>> state.start()
    >>> state.x
    array([2.])
    """

    domain: Domain
    x: OutVector
    stream: Stream

    @classmethod
    def around(cls, inner: AgentState, **fields: Any) -> Self:
        """Make a state that has another as its field `inner`, and plays that one's point."""
        return cls(domain=inner.domain, x=inner.x, stream=inner.stream, inner=inner, **fields)

    def attach(self, domain: Domain, x: Array, stream: Words) -> None:
        """Set the three fields, which any state in the field `inner` shares."""
        self.domain, self.x, self.stream = domain, x, stream
        if isinstance(inner := vars(self).get("inner"), AgentState):
            inner.attach(domain, x, stream)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """joblib's pickles hold a shared array once for each owner."""
        super().__setstate__(state)
        if "x" in state:
            self.attach(self.domain, self.x, self.stream)

    @kernel
    def start(self) -> None:
        """Forget what was learned."""
        copy(self.domain.center, self.x)

    @kernel
    def start_here(self) -> None:
        """Start again from the current point, for `Restart`. By default, as `start` does."""
        self.start()

    @kernel
    def preview(self, context: Vector, /) -> None:
        """See the context of the coming round. It is called only if there is one."""

    @kernel
    def update(self, feedback: Vector, /) -> None:
        """Learn from one step's feedback."""
