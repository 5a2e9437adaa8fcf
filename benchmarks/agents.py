"""The tables of docs/results-agents.md: each gradient baseline's regret as a share of center's.

python benchmarks/agents.py [--seeds 20] [--suite NAME]
"""

import argparse

import gymnasium as gym

import nsenv
from nsenv.benchmark.suites import load_suite

NAMES = "ogd restarted-ogd ader sword flh scream ons eg rmsprop adam autostep schedule-free"
AGENTS = {
    **{f"`{name}`": nsenv.make_agent(name) for name in NAMES.split()},
    "`tracker`": nsenv.make_agent("tracker"),
    '`restarted-ogd`, `rule="paper"`': nsenv.make_agent("restarted-ogd", rule="paper"),
    '`ader`, `rule="paper"`': nsenv.make_agent("ader", rule="paper"),
    "`rmsprop`, `lr=0.01`": nsenv.make_agent("rmsprop", lr=0.01),
}
TASKS = {
    "walk": ("Quadratic", {}),
    "switch": ("Quadratic", {"drift": "switch"}),
    "sine": ("Quadratic", {"drift": "sine"}),
    "condition 100": ("Quadratic", {"condition": 100}),
    "delay 20": ("Quadratic", {"delay": 20}),
    "movement cost 100": ("Quadratic", {"movement_cost": 100}),
    "price band": ("Pricing", {"band": 0.2, "horizon": 5000}),
    "Newsvendor": ("Newsvendor", {}),
    "Portfolio": ("Portfolio", {}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--suite", help="play its gradient tasks instead")
    given = parser.parse_args()
    envs = {name: gym.make(f"nsenv/{id}-v0", **options) for name, (id, options) in TASKS.items()}
    if given.suite:
        tasks = load_suite(given.suite).envs
        envs = {t.name: t.env for t in tasks if t.env.unwrapped.facts.feedback == "gradient"}
    results = nsenv.compare({**AGENTS, "center": "center"}, envs, given.seeds)
    if len(failed := results.failures.query("status != 'cannot run'")):
        raise SystemExit(failed.to_string())
    regrets = results.episodes.pivot_table("regret", "agent", "env")[list(envs)]
    print(f"| agent | {' | '.join(envs)} |\n|---|{'--:|' * len(envs)}")
    for name, shares in (
        regrets.reindex(AGENTS).dropna(how="all") / regrets.loc["center"]
    ).iterrows():
        cells = shares.map("{:#.3g}".format, na_action="ignore").fillna("–")
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
