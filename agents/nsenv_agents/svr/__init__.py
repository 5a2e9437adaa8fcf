"""An agent that plays the minimizer of a support vector regression of the recent loss."""

from nsenv_agents.svr.agent import SVRSurrogate
from nsenv_agents.svr.surrogate import Surrogate

__all__ = ["SVRSurrogate", "Surrogate"]
