"""Choosing a pair of probes: their direction, their width and how long each is held."""

from __future__ import annotations

import math

import numpy as np

from nsenv.agent.facts import Facts
from nsenv.jit import OutMatrix, OutVector, Stream, Struct, copy, fill, inline, kernel
from nsenv.jit.hints import expect_short_loops
from nsenv.jit.streams import normal
from nsenv.problems.domains import Domain
from nsenv.problems.domains.base import BOX
from nsenv_agents.value.tracker.lanes import dot, lanes
from nsenv_agents.value.tracker.learner import Learner
from nsenv_agents.value.tracker.ledger import Ledger, grant

_LEAST_FUTURE = 300  # steps to plan for, beyond as many again as have passed, with no horizon
_REFINEMENTS = 3  # under norm 1, narrower probes make the way dearer in proportion
_LEAST_TURNS = 4  # that each coordinate gets in the time left, whatever moving costs


class Probes(Struct):
    """Two points on opposite sides of the ledger's base, of which the first is chosen at random."""

    learner: Learner
    ledger: Ledger
    horizon: int  # 0 if there is none
    delay: int
    movement_cost: float  # beside a whole loss, in the loss's own units
    movement_norm: int
    block: int
    offset: OutVector  # within the block, of curvature 1
    sides: OutMatrix
    hold: int  # steps on each side
    glide: float  # the share of the way to a side that one step covers

    def __init__(self, facts: Facts, learner: Learner, ledger: Ledger) -> None:
        self.learner, self.ledger = learner, ledger
        self.horizon, self.movement_norm = facts.horizon or 0, facts.movement_norm
        self.delay, self.movement_cost = facts.delay, facts.movement_cost * facts.queries
        self.offset, self.sides = np.zeros(learner.belief.width), np.zeros((2, facts.dim))

    @kernel
    def choose(self, domain: Domain, stream: Stream, unit: float) -> None:
        """Place the pair in the present block. `unit` is the learner's unit of value."""
        expect_short_loops()
        model, now = self.learner.belief.model, self.learner.now
        future = max(self.horizon - now - 2.0 * self.delay, 1.0)
        if now >= self.horizon:
            future = now + _LEAST_FUTURE
        _draw(self, stream)
        budget = self.budget(future, 1.0)
        if self.movement_cost:
            budget = self.allow_for_movement(budget, self.movement_cost / unit, future)
        budget = grant(self.ledger, budget, 2 * self.hold, now + future)
        if self.place(domain, math.sqrt(2 * budget)):
            # With one side cut short, the other costs the slope as well.
            cost = (model.rise(self.sides[0]) + model.rise(self.sides[1])) / 2
            cost -= model.rise(self.ledger.base)
            if cost > 1.001 * budget:
                self.place(domain, math.sqrt(2 * budget) * budget / cost)

    @kernel
    def place(self, domain: Domain, scale: float) -> bool:
        """Set the sides, and return whether the boundary may have cut one short."""
        first, is_cut = self.block * self.offset.size, domain.kind != BOX
        for side in range(2):
            point = self.sides[side]
            copy(self.ledger.base, point)
            for i in range(first, first + self.offset.size):
                point[i] += (1 - 2 * side) * scale * self.offset[i - first]
                is_cut |= not domain.low[i] <= point[i] <= domain.high[i]
            if is_cut:
                domain.move_inside(point)
        return is_cut

    @kernel
    def budget(self, future: float, markup: float) -> float:
        """Return the regret a step that probes should cause, if they cost `markup` times that.

        A little more probing saves `worth` times what it costs, while what it teaches stays true.
        Under a steady drift the best worth is 2, and below 1 it does not pay to probe at all.
        """
        expect_short_loops()
        belief, given, noise = self.learner.belief, self.learner.belief.given, self.learner.noise
        if (self.learner.now + future) * belief.most[self.block] ** 2 < given.least_episode * noise:
            return 0.0
        curvature, dim, noise = 0.0, belief.model.origin.size, markup * noise
        for row in range(self.block * belief.width, (self.block + 1) * belief.width):
            curvature += belief.model.curvatures[row] / belief.width
        errors = 2 / dim * lanes(belief.regrets) + 1e-100
        lifetimes = errors / (errors * (1 / future) + curvature * lanes(belief.pace))
        worth = dot(belief.weights, errors * np.sqrt(lifetimes)) ** 2 / noise
        surplus = max(worth / given.least_worth - 1, 0.0)
        steady = given.probing * belief.regret * min(surplus, given.most_urgency)
        # The probes played before this block next learns must not do more than all that pays.
        steps = 2 * self.hold / given.haste + self.delay / (2 * len(belief.means))
        whole = (
            belief.width * dim * noise * (math.sqrt(1 + surplus) - 1) / (4 * belief.regret + 1e-100)
        )
        return float(min(steady, whole / steps) / markup)

    @kernel
    def allow_for_movement(self, budget: float, cost: float, future: float) -> float:
        """Set the hold and the glide, and return the budget that is left beside the way's cost."""
        expect_short_loops()
        belief, dim, length, square = self.learner.belief, self.ledger.base.size, 0.0, 0.0
        for way in self.offset:
            length, square = length + abs(way), square + way**2
        if self.movement_norm == 2:  # the best way to a point covers a fixed share in each step
            self.glide = 2 / (1 + math.sqrt(1 + 4 * cost * square))
        elif 4 * cost * length > future * math.sqrt(2 * belief.regret / dim):
            return 0.0  # the way to the minimizer would cost most of what it saves
        for _ in range(1 if self.movement_norm == 2 else _REFINEMENTS):
            if budget:
                way_there = 1 / self.glide - 1  # in steps, or what it costs in steps of probing
                if self.movement_norm == 1:
                    way_there = cost * length * math.sqrt(2 / budget)
                longest = future / (2 * _LEAST_TURNS * dim)
                self.hold = 1 + int(min(belief.given.holding * way_there, longest))
                budget = self.budget(future, 1 + 2 * way_there / self.hold)
        return budget


@inline
def _draw(probes: Probes, stream: Stream) -> None:
    """Draw an offset, mostly along the axes whose error is largest."""
    model, offset, bend = probes.learner.belief.model, probes.offset, 0.0
    first = probes.block * offset.size
    fill(offset, 0.0)
    for row in range(first, first + offset.size):
        way = normal(stream) * model.errors[row]
        bend += way**2
        for i in range(offset.size):
            offset[i] += way / math.sqrt(model.curvatures[row]) * model.axes[row, i]
    for i in range(offset.size):
        offset[i] *= model.half_widths[first + i] / (math.sqrt(bend) + 1e-300)
