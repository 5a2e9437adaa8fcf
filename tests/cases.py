"""The problems that the mathematical tests share, and independent ways to probe them."""

import gymnasium as gym
import numpy as np
import pandas as pd
from custom_problem import ID as CUSTOM

from nsenv.envs.registry import BUILT_IN

IDS = [*BUILT_IN, CUSTOM]


def wedge(dim):
    """A box with one corner cut off."""
    A = np.vstack([np.eye(dim), -np.eye(dim), np.arange(1, dim + 1)])
    return {"kind": "polytope", "A": A.tolist(), "b": [1.0] * (2 * dim) + [0.5]}


def table(dim, rounds=4):
    rng = np.random.default_rng(dim)
    frame = pd.DataFrame(rng.uniform(0.2, 2, (rounds, dim))).rename(columns=str)
    return frame.assign(y=rng.random(rounds))


def variants(dim, horizon=4):
    """Yield (name, id, options) for every kind of built-in loss in `dim` dimensions."""
    fast = {"dim": dim, "horizon": horizon, "drift": {"kind": "walk", "step": 0.15}}
    outside = np.random.default_rng(1).uniform(-2, 2, (horizon, dim))
    stretched = {"condition": 30} if dim > 1 else {}
    for domain in ("box", "ball", "simplex", wedge(dim)):
        name = domain if isinstance(domain, str) else "polytope"
        yield f"quadratic-{name}", "nsenv/Quadratic-v0", {**fast, "domain": domain}
        options = {"drift": outside, "domain": domain, **stretched}
        yield f"quadratic-{name}-outside", "nsenv/Quadratic-v0", options
    yield "spline", "nsenv/Spline-v0", {"dim": dim, "horizon": horizon, "h": 0.1, "batch": 4}
    yield "pricing", "nsenv/Pricing-v0", fast
    yield "pricing-band", "nsenv/Pricing-v0", {**fast, "band": 0.4}
    yield "newsvendor", "nsenv/Newsvendor-v0", fast
    yield "newsvendor-outside", "nsenv/Newsvendor-v0", {"drift": np.abs(outside), "bounds": (0, 1)}
    yield "portfolio", "nsenv/Portfolio-v0", {"drift": outside / 3}
    for loss in ("squared", "logistic", "huber"):
        rows = {"data": table(dim, horizon), "columns": list(map(str, range(dim))), "target": "y"}
        rows |= {"intercept": False, "standardize": False, "bounds": (-1.5, 2)}
        for ridge in (0, 0.3):
            shared = {"loss": loss, "ridge": ridge, "delta": 0.4}
            yield f"{loss}-{ridge}", "nsenv/Regression-v0", {**fast, **shared}
            yield f"{loss}-{ridge}-rows", "nsenv/Regression-v0", {**rows, **shared}


def episode(env_id, seed=0, **options):
    env = gym.make(env_id, **options)
    env.reset(seed=seed)
    return env.unwrapped.sequence


def values(sequence, t, points):
    return sequence.loss.values(points, np.tile(sequence.theta[t], (len(points), 1)))


def is_inside(domain, points):
    """Test membership from the set's definition, without the projection."""
    if hasattr(domain, "A"):
        return (points @ domain.A.T <= domain.b + 1e-12).all(axis=1)
    if hasattr(domain, "radius"):
        return np.linalg.norm(points - domain.center, axis=1) <= domain.radius + 1e-12
    within = ((points >= domain.low) & (points <= domain.high)).all(axis=1)
    return within & ((points.sum(axis=1) <= 1 + 1e-12) | hasattr(domain, "half_width"))


def random_points(domain, count, seed=0):
    points = np.random.default_rng(seed).uniform(domain.low, domain.high, (count, domain.dim))
    return points[is_inside(domain, points)]


def constraints(domain):
    """Return the domain as arguments for scipy's SLSQP."""
    slacks = {"type": "ineq", "fun": domain.slacks}
    return {"bounds": list(zip(domain.low, domain.high, strict=True)), "constraints": slacks}
