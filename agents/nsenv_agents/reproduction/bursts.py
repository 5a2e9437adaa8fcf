"""What q is for: it tells change that comes in bursts from the same change spread evenly."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nsenv_agents.reproduction.experiment import (
    Experiment,
    Finding,
    Job,
    Row,
    norm_name,
    panels,
    spline,
)

HORIZON, JUMPS, P = 1000, 10, 2
NORMS = (1, 2, 4, 8, math.inf)
CHANGES = {"even": HORIZON - 1, "bursty": JUMPS}


def measure(kind: str) -> list[Row]:
    """Take λ from 0 to 1 in equal steps, so that both kinds have the same Var_{p,1}."""
    steps = CHANGES[kind]
    mix = np.arange(HORIZON) * steps // (HORIZON - 1) / steps
    env = spline("OGD", drift=mix[:, None])
    env.reset(seed=0)
    sequence = env.get_wrapper_attr("sequence")
    return [{"kind": kind, "q": q, "variation": sequence.variation(P, q)} for q in NORMS]


def theory(kind: str, q: float) -> float:
    """Return Var_{p,q} / Var_{p,1} for m equal changes in T rounds: (T/m)^(1 − 1/q)."""
    return float((HORIZON / CHANGES[kind]) ** (1 - 1 / q))


def jobs(quick: bool) -> list[Job]:
    return [partial(measure, kind) for kind in CHANGES]


def findings(runs: pd.DataFrame) -> list[Finding]:
    variation = runs.set_index(["kind", "q"])["variation"].to_dict()
    return [
        Finding(f"{kind}, q = {norm_name(q)}", value / variation[kind, 1], theory=theory(kind, q))
        for (kind, q), value in variation.items()
        if q > 1
    ]


def figure(runs: pd.DataFrame) -> Figure:
    drawn, ((ax,),) = panels(1, 1)
    for kind, group in runs.groupby("kind"):
        variations, names = group["variation"].to_numpy(), group["q"].map(norm_name)
        (dots,) = ax.semilogy(names, variations, "o", label=f"{kind}: {CHANGES[kind]} changes")
        expected = [variations[0] * theory(kind, q) for q in group["q"]]
        ax.semilogy(names, expected, color=dots.get_color(), linewidth=1)
    ax.set(title=f"The same total change in {HORIZON:,} rounds", ylabel=f"Var$_{{{P},q}}$")
    ax.set_xlabel("q (lines: theory)")
    ax.legend()
    return drawn


BURSTS = Experiment(
    "Var_{2,q} over Var_{2,1}, on Spline",
    "Both sequences change by the same total.",
    jobs,
    findings,
    figure,
)
