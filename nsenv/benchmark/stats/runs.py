"""The episodes of a comparison, as the statistics and the report read them."""

from __future__ import annotations

from typing import Any

from nsenv.benchmark.records import Fault, Pairing, Record


class Runs:
    """`envs` and `agents` describe each by name, and `records` holds the episodes by seed."""

    def __init__(
        self,
        envs: list[dict[str, Any]],
        agents: list[dict[str, Any]],
        records: dict[Pairing, dict[int, Record]],
        faults: list[Fault],
    ) -> None:
        self.envs = {env["name"]: env for env in envs}
        self.agents = {agent["name"]: agent for agent in agents}
        self.records, self.faults = records, faults
        self.commands: list[str] = []
        self.versions: dict[str, str] = {}

    @property
    def tags(self) -> list[str]:
        """The tags of all envs, sorted."""
        return sorted({tag for env in self.envs.values() for tag in env["tags"]})

    @property
    def contenders(self) -> list[str]:
        """The agents, without the informed reference that some tasks bring with them."""
        brought = {env["reference"]["agent"] for env in self.envs.values() if env.get("reference")}
        return [agent for agent in self.agents if agent not in brought]

    def may_be_negative(self, env: str) -> bool:
        """Say whether play can beat an env's comparator, as it can the best single point."""
        return bool(self.envs[env].get("may_be_negative"))

    def agents_on(self, env: str) -> list[str]:
        """Return the agents that were meant to play on an env."""
        own = self.envs[env].get("reference")
        return self.contenders + ([own["agent"]] if own and own["agent"] in self.agents else [])

    def replicates(self, env: str, agent: str) -> list[dict[int, Record]]:
        """Return an agent's episodes on an env by seed, once for each training seed."""
        count = len(self.agents[agent]["training_seeds"])
        return [self.records.get(Pairing(env, agent, index), {}) for index in range(count)]

    def played(self, env: str) -> list[Record]:
        """Return every agent's episodes on an env."""
        groups = [records for agent in self.agents for records in self.replicates(env, agent)]
        return [record for records in groups for record in records.values()]

    def finished_seeds(self, env: str, *agents: str) -> list[int]:
        """Return the seeds on which all these agents have a result."""
        played = [set(records) for agent in agents for records in self.replicates(env, agent)]
        return sorted(set.intersection(*played))
