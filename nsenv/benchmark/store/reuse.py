"""One run's use of a results folder: what it may reuse, and what it adds.

No digest sees a checkpoint that an agent opens, or an environment variable that it reads. So
before an agent's episodes on an env are reused, one of them is played again and compared. So is one
on an earlier env, before episodes on new envs join them in one row.
"""

from __future__ import annotations

import json
import logging
import os
import platform
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from nsenv.benchmark.agent_specs import AgentSpec
from nsenv.benchmark.records import Pairing, Record
from nsenv.benchmark.results import Results
from nsenv.benchmark.run.jobs import Outcome
from nsenv.benchmark.store import files
from nsenv.benchmark.store.checks import agree, is_same_elsewhere
from nsenv.benchmark.store.descriptions import plain
from nsenv.benchmark.store.folder import About, read_results
from nsenv.benchmark.store.identity import (
    agent_identity,
    env_identity,
    fingerprint,
)
from nsenv.benchmark.task_wrappers import task_wrappers
from nsenv.benchmark.tasks import Task

Pieces = Mapping[str, Mapping[int, Record]]
Play = Callable[[Mapping[Pairing, Sequence[int]]], Iterable[Outcome]]
_PACKAGES = ("nsenv", "gymnasium", "numba", "numpy", "scikit-learn", "scipy")
_CHANGED = (
    "%s no longer plays on %s as it did when stored, so it plays all its episodes again. "
    "Something that it reads has changed, or it is random beyond its seed."
)
_KEPT_APART = (
    "%s could not be shown to play as it did on the folder's other envs, so its earlier episodes "
    "keep a row of their own. If nothing that it reads has changed, run it on all the envs at once."
)
_log = logging.getLogger("nsenv")


class Store:
    """Adds to `results` the identities under which its episodes are stored."""

    def __init__(
        self,
        out: str | os.PathLike[str],
        tasks: Sequence[Task],
        specs: Sequence[AgentSpec],
        results: Results,
    ) -> None:
        self.folder, self.results = Path(out), results
        runs, self._specs = files.read_runs(self.folder), {spec.name: spec for spec in specs}
        self._earlier = [agent for run in runs for agent in run["agents"]]
        self._earlier_envs = {env["key"]: env for run in runs[::-1] for env in run["envs"]}.values()
        results.versions = {name: version(name) for name in _PACKAGES}
        results.versions["python"] = platform.python_version()
        for task in tasks:
            about = results.envs[task.name]
            about["configuration"], about["key"] = env_identity(task.env)
            about["wrapper_options"] = [
                getattr(layer, "_saved_kwargs", {}) for layer in task_wrappers(task.env)
            ]
        for spec in specs:
            about = results.agents[spec.name]
            configurations, keys = zip(*map(agent_identity, spec.members), strict=True)
            about["configuration"], about["code"] = fingerprint(configurations), fingerprint(keys)
            about["state"] = plain(spec.members[0])
        self._name = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{uuid.uuid4().hex[:8]}.json"

    def reuse(self, play: Play, measures: Iterable[str]) -> None:
        """Fill the results with the stored episodes of each agent that still plays the same."""
        results = self.results
        pieces = {
            name: files.read_pieces(self.folder, env["key"], set_aside=True)
            for name, env in results.envs.items()
        }
        continued = {}
        for name, about in results.agents.items():
            about["keys"] = self._new_keys(about)
            if earlier := self._earlier_self(about, pieces.values()):
                continued[name], about["keys"] = earlier, earlier["keys"]
        stored = {pairing: pieces[pairing.env][self._key(pairing)] for pairing in results.records}
        samples = {p: [self._sample_seed(p, records)] for p, records in stored.items() if records}
        confirmed = {
            pairing
            for outcome in play(samples)
            for pairing, record in outcome.records
            if agree(results.agents[pairing.agent], stored[pairing][record.seed], record)
        }
        for name, earlier in continued.items():
            about = results.agents[name]
            own = [pairing for pairing in samples if pairing.agent == name]
            if earlier["name"] == name:  # it differs if that agent was kept apart
                about["configuration"] = earlier["configuration"]
            if changed := [pairing.env for pairing in own if pairing not in confirmed]:
                _log.warning(_CHANGED, name, changed[0])
                about["keys"] = self._new_keys(about)
            elif own:
                for pairing in own:
                    results.records[pairing] = self._usable(pairing, stored[pairing], measures)
            elif earlier["name"] != name:
                about["keys"] = self._new_keys(about)
            elif not is_same_elsewhere(self._specs[name], about, self.folder, self._earlier_envs):
                _log.warning(_KEPT_APART, name)
                about["keys"] = self._new_keys(about)
                about["configuration"] = fingerprint(about["keys"])  # so it replaces nothing
        self.describe_run()

    def _earlier_self(self, about: About, pieces: Iterable[Pieces]) -> About | None:
        """Return an agent that was stored with this state and code, and not since replaced.

        One of this name goes first, then one with episodes on this run's envs, then the latest.
        """
        alike = [one for one in self._earlier if one.get("code") == about["code"]]
        current = {(one["name"], one["configuration"]): one for one in alike}
        here = {key for found in pieces for key in found}
        return max(
            (one for one in reversed(alike) if one in current.values()),
            key=lambda one: (one["name"] == about["name"], one["keys"][0] in here),
            default=None,
        )

    def _new_keys(self, about: About) -> list[str]:
        """Simultaneous runs of one agent agree on these, and so share their episodes."""
        used = {one["keys"][0] for one in self._earlier if one.get("code") == about["code"]}
        start = about["code"], about["name"], sorted(used)
        return [fingerprint((start, index)) for index in range(len(about["training_seeds"]))]

    def _usable(
        self, pairing: Pairing, found: Mapping[int, Record], measures: Iterable[str]
    ) -> dict[int, Record]:
        return {
            seed: found[seed]
            for seed in self.results.envs[pairing.env]["seeds"]
            if seed in found and all(name in found[seed].measurements for name in measures)
        }

    def _key(self, pairing: Pairing) -> str:
        return str(self.results.agents[pairing.agent]["keys"][pairing.replicate])

    def _sample_seed(self, pairing: Pairing, records: Mapping[int, Record]) -> int:
        return min(records.keys() & self.results.envs[pairing.env]["seeds"] or records)

    def describe_run(self) -> None:
        results = self.results
        run = {
            "format": files.FORMAT,
            "command": next(iter(results.commands), None),
            "versions": results.versions,
            "envs": [plain(env) for env in results.envs.values()],
            "agents": [plain(agent) for agent in results.agents.values()],
            "faults": results.faults,
        }
        files.write_whole(self.folder / files.RUNS / self._name, json.dumps(run, indent=1).encode())

    def save(self, outcome: Outcome) -> None:
        if rows := [(pairing, self._key(pairing), record) for pairing, record in outcome.records]:
            files.write_piece(self.folder, self.results.envs[rows[0][0].env]["key"], rows)

    def finish(self) -> None:
        """Record the faults, and gather the folder's episodes into one file for pandas."""
        self.describe_run()
        gathered = None
        while gathered != (present := files.visible(self.folder, "*/*")):  # another run added more
            gathered = present
            files.write_episodes(self.folder, read_results(self.folder).episodes)
