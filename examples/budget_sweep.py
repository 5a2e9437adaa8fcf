"""How regret grows with the variation budget, for restarted OGD and the tracker."""

import gymnasium as gym

import nsenv
from nsenv.wrappers import VariationBudget

# A budget is a mean per round. "match" makes every episode spend all of it.
envs = {
    f"V = {budget:g}": VariationBudget(gym.make("nsenv/Quadratic-v0"), budget, p=2, mode="match")
    for budget in (1e-4, 1e-3, 1e-2)
}
episodes = nsenv.compare(["restarted-ogd", "tracker"], envs, seeds=20).episodes
print(episodes.pivot_table(values="regret", index="budget", columns="agent").round(2))
