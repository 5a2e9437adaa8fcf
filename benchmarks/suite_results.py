"""Print a built-in suite's tables, or the README's headline, as Markdown.

    python benchmarks/suite_results.py SUITE|headline

The episodes are kept in runs/suites, so the headline plays nothing again. It also draws
docs/img/headline.png.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from nsenv.benchmark.report.across import overall_table, recovery_table, slope_tables
from nsenv.benchmark.report.exports import markdown_rows
from nsenv.benchmark.report.figures import Figures
from nsenv.benchmark.report.tables import NOTHING, Table, number
from nsenv.benchmark.stats.overall import Overall
from nsenv.benchmark.suites import load_suite

ROOT = Path(__file__).parent.parent
OURS = "tracker"


def run(name, agents=None):
    suite = load_suite(name)
    suite.agents[:] = [one for one in suite.agents if agents is None or one.name in agents]
    results = suite.run(out=ROOT / "runs" / "suites" / name, progress=True)
    if results.faults:
        sys.exit(f"some runs gave no result: {results.faults[0]}")
    return results


def rivals(results):
    """Return the names of the rivals at their defaults, and of those tuned for each task."""
    others = [agent for agent in results.agents if agent not in (OURS, "center")]
    tuned = [agent for agent in others if agent.endswith(", tuned")]
    groups = {"at defaults": [agent for agent in others if agent not in tuned], "tuned": tuned}
    return {kind: group for kind, group in groups.items() if group}


def mean_regrets(results):
    return (
        results.summary().pivot(index="env", columns="agent", values="regret").loc[[*results.envs]]
    )


def by_env(results):
    regrets = mean_regrets(results)
    columns = {"env": list(regrets.index), OURS: [number(one, 3) for one in regrets[OURS]]}
    for kind, group in rivals(results).items():
        best = zip(regrets[group].min(axis=1), regrets[group].idxmin(axis=1), strict=True)
        columns[f"best rival {kind}"] = [
            f"{number(regret, 3)} ({agent.removesuffix(', tuned')})" for regret, agent in best
        ]
    return Table("Mean regret", columns | {"center": [number(one, 3) for one in regrets["center"]]})


def tables(name):
    results = run(name)
    ranking = overall_table(Overall(results, reference=OURS))
    ranking.title = f"Regret relative to {OURS}'s"
    del ranking.columns["score"]
    shown = [ranking, by_env(results), *slope_tables(results.slopes())]
    if len(recovery := results.recovery()):
        shown.append(recovery_table(recovery, ranking.columns["agent"]))
    return "\n\n".join(f"**{table.title}**\n\n{markdown_rows(table)}" for table in shown)


def headline_row(name, results):
    ranking, regrets = results.ranking(reference=OURS).set_index("agent"), mean_regrets(results)
    row = {"suite": name}
    for kind, group in rivals(results).items():
        best = ranking.loc[ranking.ratio[group].idxmin()]
        ratio = f"{best.ratio:.2f} ({best.ratio_low:.2f}–{best.ratio_high:.2f})"
        row[f"strongest rival {kind}"] = f"{best.name.removesuffix(', tuned')}: {ratio}"
    shares = regrets.drop(columns=OURS).min(axis=1) / regrets[OURS]
    row["best rival for each task"] = f"{np.exp(np.log(shares).mean()):.2f}"
    lost = [f"{env} ({share:.2f})" for env, share in shares.sort_values().items() if share < 0.995]
    return row | {f"where {OURS} loses": ", ".join(lost) or NOTHING}


def headline():
    found = {name: run(name) for name in ("gradient-v2", "value-v2")}
    order = list(found["gradient-v2"].ranking().agent)
    strongest = [sorted(one, key=order.index)[:2] for one in rivals(found["gradient-v2"]).values()]
    shown = {OURS, *strongest[0], *strongest[1], "restarted-ogd, tuned", "center"}
    figures = Figures(run("gradient-v2", shown))
    panels = [partial(figures.regret, env="switch"), figures.ranking]
    (ROOT / "docs/img/headline.png").write_bytes(figures.render(panels, "png", columns=2)[0])
    rows = [headline_row(*pair) for pair in found.items()]
    return markdown_rows(Table("", {name: [row[name] for row in rows] for name in rows[0]}))


if __name__ == "__main__":
    print(headline() if sys.argv[1] == "headline" else tables(sys.argv[1]))
