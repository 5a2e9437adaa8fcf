"""A step of the tracker under value feedback."""

from __future__ import annotations

import math

import numpy as np

from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import OutVector, Vector, copy, inline, kernel
from nsenv.jit.hints import expect_short_loops
from nsenv.jit.streams import unit_direction
from nsenv.options import Array
from nsenv.problems.domains.base import BOX
from nsenv_agents.scales import tamed
from nsenv_agents.value.pending import Pending, arrive, current
from nsenv_agents.value.tracker.belief import Belief
from nsenv_agents.value.tracker.constants import Constants
from nsenv_agents.value.tracker.descent import Descent
from nsenv_agents.value.tracker.inspection import Inspection, watch
from nsenv_agents.value.tracker.learner import Learner
from nsenv_agents.value.tracker.ledger import Ledger, review
from nsenv_agents.value.tracker.model import Model
from nsenv_agents.value.tracker.probes import Probes
from nsenv_agents.value.tracker.scale import Scale, half_widths, leeway

_FITTED = Constants()
_SIDE, _BLOCK, _ENDS_PAIR, _POINT = range(4)  # a pending step's row
_AUDIT, _INSPECTION = -1, -2  # in place of a block
_LARGEST_VALUE = 1e15  # in units: beyond it, products of variances could overflow


class ValueTrackerState(AgentState):
    """Probe both sides of an estimate y, one block of coordinates at a time, and move y.

    A block is all coordinates if the Hessian must be learned and they are few, else one. `start`
    is a point that takes the center's place.
    """

    scale: Scale
    belief: Belief
    learner: Learner
    ledger: Ledger
    probes: Probes
    inspection: Inspection
    descent: Descent  # plays instead on rough rounds, where a fitted Hessian leads astray
    pending: Pending
    y: OutVector
    audit_period: int  # in pairs, or 0 for no audits
    pairs: int  # begun, inspections aside
    turn: int  # the block that is next
    step: int  # within the present pair

    def __init__(
        self, facts: Facts, start: Array | None = None, constants: Constants = _FITTED
    ) -> None:
        given, domain, widths = constants, facts.domain, half_widths(facts.domain)
        self.scale = scale = Scale(facts, widths, given)
        is_known, is_wide = not scale.doubts.any(), facts.dim > given.widest_block
        width = 1 if is_known or is_wide else facts.dim
        if width > 1:  # the axes turn, so each has the bounds of all
            scale.least[:], scale.most[:] = scale.least.min(), scale.most.max()
        model = Model(widths, width, is_known or (width == 1 and domain.kind == BOX))
        self.belief = belief = Belief(model, not is_known, leeway(facts, given.least_leeway), given)
        belief.center = domain.center if start is None else domain.project(start)
        self.learner, self.ledger, self.y = Learner(belief), Ledger(belief), np.zeros(facts.dim)
        self.probes = Probes(facts, self.learner, self.ledger)
        self.audit_period = given.audit_period if is_wide and not facts.movement_cost else 0
        is_told = scale.stated_unit and scale.stated_noise
        self.inspection = Inspection(facts, not (is_told or facts.movement_cost))
        self.descent = Descent(facts, widths)
        self.pending = Pending(facts.delay, _POINT + facts.dim)

    @kernel
    def start(self) -> None:
        expect_short_loops()
        self.pending.steps = self.pairs = self.turn = self.step = self.learner.now = 0
        self.scale.unit, self.ledger.balance, self.probes.hold, self.probes.glide = 0.0, 0.0, 1, 1.0
        self.inspection.forget(self.scale.stated_unit > 0)
        copy(self.belief.center, self.y)
        copy(self.belief.center, self.x)
        self.scale.settle(self.learner, self.inspection)
        self.play_on()

    @kernel
    def update(self, feedback: Vector) -> None:
        value, hold = tamed(feedback[0]), self.probes.hold
        if self.inspection.is_rough:
            self.descent.learn(value, self.domain)
        else:
            row = self.pending.rows[current(self.pending)]
            row[_SIDE], row[_BLOCK] = 1 if self.step < hold else -1, self.probes.block
            self.step = self.step + 1 if self.step + 1 < 2 * hold else 0
            row[_ENDS_PAIR] = self.step == 0
            copy(self.x, row[_POINT:])
            answered = arrive(self.pending)
            if answered == 0:
                self.scale.zero = value
            if answered >= 0:
                _note(self, self.pending.rows[current(self.pending)], value - self.scale.zero)
        self.play_on()

    @kernel
    def play_on(self) -> None:
        probes, inspection = self.probes, self.inspection
        if inspection.is_rough:
            self.descent.place(self.domain, self.stream, self.x)
            return
        if self.step == 0:
            if inspection.is_half_placed or inspection.is_due or not self.scale.unit:
                self.begin_inspection()
            else:
                _begin_pair(self)
        side = probes.sides[0 if self.step < probes.hold else 1]
        for i in range(side.size):
            self.x[i] = side[i] + (1 - probes.glide) * (self.x[i] - side[i])

    @kernel
    def begin_inspection(self) -> None:
        """Place half of one. Until the unit is known, they feel their way outward."""
        expect_short_loops()
        inspection, probes, center = self.inspection, self.probes, self.belief.center
        if not inspection.is_half_placed:
            probes.block, probes.hold, suspect = _INSPECTION, inspection.hold, inspection.suspect
            if not self.scale.unit:
                unit_direction(self.stream, suspect)
                for i in range(suspect.size):
                    suspect[i] *= inspection.reach * self.belief.model.half_widths[i]
                    suspect[i] += center[i]
                self.domain.move_inside(suspect)
            copy(center, probes.sides[0])
            copy(suspect, probes.sides[1])
        inspection.is_half_placed, inspection.is_due = not inspection.is_half_placed, False

    @kernel
    def note_inspection(self, x: Vector, value: float) -> None:
        expect_short_loops()
        inspection, center, square = self.inspection, self.belief.center, 0.0
        for i in range(x.size):
            square += ((x[i] - center[i]) / self.belief.model.half_widths[i]) ** 2
        self.learner.now += 1
        if inspection.note(value, math.sqrt(square)) and not self.scale.unit:
            self.scale.settle(self.learner, inspection)
        if inspection.is_rough:
            self.descent.begin(center, math.sqrt(square / max(inspection.change_ratio, 2.0)) / 2)


@inline
def _note(state: ValueTrackerState, row: Vector, value: float) -> None:
    x, scale, learner = row[_POINT:], state.scale, state.learner
    if row[_BLOCK] == _INSPECTION:
        state.note_inspection(x, value)
        return
    if state.inspection.is_wanted:
        watch(state.inspection, x, value)
    value = min(max(value / scale.unit, -_LARGEST_VALUE), _LARGEST_VALUE)
    if row[_BLOCK] == _AUDIT:
        state.ledger.note_audit(x, value, row[_SIDE], learner.noise)
        learner.now += 1
        return
    learner.note(x, value, row[_SIDE], int(row[_BLOCK]), state.y)
    if row[_ENDS_PAIR]:
        learner.learn(state.y)
        if learner.noise > state.belief.given.surprise * learner.first_noise:
            learner.forget(scale.curvatures, scale.doubts)


@inline
def _begin_pair(state: ValueTrackerState) -> None:
    probes, y = state.probes, state.y
    state.belief.model.aim(state.domain, y)
    review(state.ledger, y)
    state.pairs, probes.hold = state.pairs + 1, 1
    is_due = state.audit_period > 0 and state.pairs % state.audit_period == 0
    if is_due and state.ledger.place_audit(y, state.domain, probes.sides):
        probes.block = _AUDIT
    else:
        probes.block = state.turn
        state.turn = state.turn + 1 if state.turn + 1 < len(state.belief.means) else 0
        probes.choose(state.domain, state.stream, state.scale.unit)
