"""Run the replayed tables of docs/environments.md: `python benchmarks/real_data.py FOLDER`.

FOLDER holds bike_day.csv, bike_hour.csv and fx_daily.csv.
"""

import sys
from pathlib import Path

import gymnasium as gym
from timing import header, row

import nsenv

FOLDER = Path(sys.argv[1])
AGENTS = ["tracker", "restarted-ogd", "ogd", "ader", "center"]
CURRENCIES = ["Australia", "Canada", "Japan", "Switzerland", "United Kingdom"]
TASKS = {
    "Newsvendor, `bike_day.csv`": {"columns": "cnt"},
    "Newsvendor, `bike_hour.csv`": {"columns": "cnt"},
    "Regression, `bike_hour.csv`": {"columns": ["hr", "temp", "hum", "windspeed"], "target": "cnt"},
    "Portfolio, `fx_daily.csv`": {
        "columns": CURRENCIES,
        "values": "inverse-prices",
        "gaps": "drop",
    },
}

header("task", "regret", *(f"`{agent}`" for agent in AGENTS))
for task, options in TASKS.items():
    problem, file = task.replace("`", "").split(", ")
    env = gym.make(f"nsenv/{problem}-v0", data=FOLDER / file, **options)
    episodes = nsenv.compare(AGENTS, env, seeds=1).episodes.set_index("agent").loc[AGENTS]
    for name, column in (("dynamic", episodes.regret), ("static", episodes.static_regret)):
        row(
            task if name == "dynamic" else "",
            name,
            *(f"{value:,.0f}" if abs(value) > 99 else f"{value:.2f}" for value in column),
        )
