import importlib
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from cases import IDS

import nsenv
from nsenv.benchmark.store.identity import env_identity, fingerprint
from nsenv.wrappers import VariationBudget

AGENT = """
import os, signal
import numpy as np
import lab_helpers
RATE = 0.1

class Base:
    @np.errstate(all="raise")
    def observe(self, gradient):
        from lab_lazy import FACTOR
        self.x = self.x - RATE * FACTOR * lab_helpers.shrink(gradient)

class Mine(Base):
    modes = {"a", "b", "c"}

    def reset(self, facts, seed, start=0.0):
        with open(os.environ["LAB_LOG"], "a") as log:
            print(seed % 100, file=log)
        if str(seed % 100) == os.environ.get("LAB_KILL"):
            os.kill(os.getpid(), signal.SIGKILL)
        self.x = np.full(facts.dim, start)

    def act(self):
        return self.x
"""
MODULES = {
    "lab_agent": AGENT,
    "lab_helpers": "def shrink(g):\n    return 1.0 * g\n",
    "lab_lazy": "FACTOR = 1.0\n",
}


def short(**options):
    return gym.make("nsenv/Quadratic-v0", horizon=30, **options)


def numbers(results):
    episodes = results.episodes.drop(columns="seconds_per_step")
    return episodes.sort_values(["env", "agent", "seed"], ignore_index=True)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A folder of a user's modules. Calling the fixture's value edits and forgets them."""

    def edit(old="", new=""):
        for name, source in MODULES.items():
            (tmp_path / f"{name}.py").write_text(source.replace(old, new))
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("LAB_LOG", str(tmp_path / "log"))
    edit()
    yield edit
    edit()


def test_only_what_is_missing_is_played(tmp_path):
    nsenv.compare("ogd", short(), 3, tmp_path)
    more = nsenv.compare(["ogd", "center"], short(), 5, tmp_path)
    fresh, loaded = nsenv.compare(["ogd", "center"], short(), 5), nsenv.load_results(tmp_path)
    assert more.reused == 3
    for results in (more, loaded):
        pd.testing.assert_frame_equal(numbers(results), numbers(fresh), check_exact=True)
        pd.testing.assert_frame_equal(results.curves, fresh.curves, check_exact=True)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "episodes.parquet"), loaded.episodes)
    assert len(pd.read_parquet(tmp_path / "pieces")) == 10


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("RATE = 0.1", "RATE = 0.2"),
        ("self.x - RATE", "self.x + RATE"),
        ("start=0.0", "start=0.5"),
        ("1.0 * g", "0.5 * g"),
        ("FACTOR = 1.0", "FACTOR = 2.0"),
    ],
)
def test_a_change_in_an_agents_code_is_noticed(lab, old, new):
    first = nsenv.compare("lab_agent:Mine", short(), 2, "out")
    lab("class Base:", "# A comment changes nothing.\nclass Base:")
    assert nsenv.compare("lab_agent:Mine", short(), 2, "out").reused == 2
    lab(old, new)
    second = nsenv.compare("lab_agent:Mine", short(), 2, "out")
    assert second.reused == 0 and (second.episodes.regret != first.episodes.regret).all()
    assert numbers(nsenv.load_results("out")).equals(numbers(second))
    assert nsenv.load_results("out", superseded=True).episodes.agent.nunique() == 2


def test_a_changed_data_file_is_noticed(tmp_path):
    def run(text):
        (tmp_path / "d.csv").write_text(text)
        env = gym.make("nsenv/Newsvendor-v0", data=tmp_path / "d.csv", bounds=(0, 9))
        return nsenv.compare("center", env, 2, tmp_path / "out").reused

    assert [run("d\n1\n2\n9\n"), run("d\n1\n2\n9\n"), run("d\n1\n3\n9\n")] == [0, 2, 0]


def test_weights_options_and_wrappers_are_part_of_the_identity():
    def policy(weights, wrappers=()):
        return nsenv.Policy(lambda seen, state: (seen @ weights, state), wrappers)

    policies = [policy(np.eye(2)), policy(-np.eye(2)), policy(np.eye(2), [gym.wrappers.ClipAction])]
    assert len(set(map(fingerprint, [*policies, policy(np.eye(2))]))) == 3
    scaled = [
        gym.wrappers.TransformObservation(short(), lambda o, k=k: k * o, None) for k in (1, 2)
    ]
    budgets = [VariationBudget(short(), 1e-3, p=p) for p in (1, 2)]
    envs = [short(), short(noise=0.31), short(drift="sine"), *scaled, *budgets]
    envs += [short(domain=one) for one in (nsenv.Box(-2, 2, dim=2), nsenv.Ball(dim=2))]
    envs += [short(condition=3), short(delay=1), short(forecast=1), short(noise_kind="uniform")]
    envs += [short(drift=np.zeros((30, 2)), features=np.full((30, 1), k)) for k in (1, 2)]
    assert len({env_identity(env)[0] for env in envs}) == len(envs)


def test_a_custom_loss_counts_by_its_code():
    def problem(power):
        loss = nsenv.Loss(lambda x, t: (x**power).sum(), lambda x, t: power * x ** (power - 1))
        nsenv.register("lab/Power-v0", loss, nsenv.Box(-1, 1, dim=1), np.zeros((3, 1)))
        return env_identity(gym.make(gym.registry.pop("lab/Power-v0")))

    assert problem(2) == problem(2) != problem(4)


WEDGE = {"domain": nsenv.Polytope([[-1, 0], [0, -1], [1, 1], [1, -1]], [1, 1, 1, 1.5])}


@pytest.mark.parametrize(("env_id", "options"), [*((one, {}) for one in IDS), (IDS[0], WEDGE)])
def test_using_an_env_does_not_change_its_identity(env_id, options):
    env, twin = (VariationBudget(gym.make(env_id, horizon=4, **options), 1e3, p=2) for _ in "ab")
    before = env_identity(env)
    env.reset(seed=1)
    env.step(env.action_space.high + 1)
    assert env.spec is not None and env_identity(env) == before == env_identity(twin)


def test_a_damaged_file_is_named_and_played_again(tmp_path, caplog):
    first = nsenv.compare("ogd", short(), 4, tmp_path)
    piece = next((tmp_path / "pieces").iterdir())
    content = bytearray(piece.read_bytes())
    content[len(content) // 3] ^= 1
    piece.write_bytes(content)
    (tmp_path / "episodes.parquet").write_text("oops")
    second = nsenv.compare("ogd", short(), 4, tmp_path)
    assert piece.name in caplog.text
    assert second.reused == 3 and numbers(second).equals(numbers(first))
    assert len(pd.read_parquet(tmp_path / "episodes.parquet")) == 4


def test_a_folder_with_other_things_is_refused(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    for attempt in (
        lambda: nsenv.compare("center", short(), 1, tmp_path),
        lambda: nsenv.compare("center", short(), 1, tmp_path / "thesis.tex"),
        lambda: nsenv.compare("center", short(), 1).report(tmp_path),
    ):
        with pytest.raises(nsenv.UsageError, match="something other than results"):
            attempt()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_format_1_still_opens_and_a_later_format_is_refused(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "store-format-1", tmp_path / "store")
    results = nsenv.load_results(folder)
    # The center loses ½‖(1, 0)‖² in each of four rounds.
    assert list(results.episodes.query("agent == 'center'").regret) == [2.0, 2.0]
    assert list(results.curves.cumulative_regret[:4]) == [0.5, 1.0, 1.5, 2.0]
    assert list(results.failures.status) == ["cannot run"] and "center" in str(results)
    (folder / "nsenv-runs" / "later.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(nsenv.UsageError, match="has format 2"):
        nsenv.compare("center", short(), 1, folder)


def test_two_runs_into_one_folder_lose_nothing(tmp_path):
    def run(agent):
        return nsenv.compare([agent, "center"], short(), 20, tmp_path / "out")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, ["ogd", "restarted-ogd"]))
    expected = numbers(nsenv.compare(["ogd", "restarted-ogd", "center"], short(), 20))
    assert numbers(nsenv.load_results(tmp_path / "out")).equals(expected)
    assert len(pd.read_parquet(tmp_path / "out" / "episodes.parquet")) == 60


def test_a_killed_run_resumes_without_repeating_work(lab):
    options = "--env nsenv/Quadratic-v0 --set horizon=30 --agent lab_agent:Mine --agent ogd"
    command = [sys.executable, "-m", "nsenv.cli", "compare", *options.split(), "--out", "out"]
    killed = subprocess.run(command, env={**os.environ, "LAB_KILL": "12"}, capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert len(nsenv.load_results("out").episodes) == 24
    resumed = nsenv.compare(["lab_agent:Mine", "ogd"], short(), 20, "out")
    assert resumed.reused == 24
    assert Path("log").read_text().split() == [*map(str, [*range(13), 0, *range(12, 20)])]
    assert numbers(resumed).equals(numbers(nsenv.compare(["lab_agent:Mine", "ogd"], short())))


class Configured:
    """Its step lies where no digest of its state or code can see it."""

    def __init__(self, read):
        self.read = read

    def reset(self, facts, seed):
        self.x, self.step = np.zeros(facts.dim), float(self.read())

    def act(self):
        return self.x

    def observe(self, gradient):
        self.x = self.x - self.step * gradient


def from_environment():
    return os.environ["LAB_STEP"]


@pytest.mark.parametrize("source", ["file", "variable", "policy"])
def test_what_an_agent_reads_for_itself_is_never_stale(source, tmp_path, monkeypatch, caplog):
    def run(step, seeds=3):
        (tmp_path / "step").write_text(step)
        monkeypatch.setenv("LAB_STEP", step)
        stored = nsenv.compare([agent, "center"], short(), seeds, tmp_path / "out")
        assert numbers(stored).equals(numbers(nsenv.compare([agent, "center"], short(), seeds)))
        return stored

    agent = {
        "file": Configured((tmp_path / "step").read_text),
        "variable": Configured(from_environment),
        "policy": nsenv.Policy(lambda seen, state: (-float(from_environment()) * seen, state)),
    }[source]
    assert [run(step).reused for step in ("0.1", "0.1", "0.2", "0.2", "0.1")] == [0, 6, 3, 6, 3]
    assert caplog.text.count("no longer plays") == 2
    assert numbers(nsenv.load_results(tmp_path / "out")).equals(numbers(run("0.1")))
    run("0.3", seeds=[5])  # other seeds never join stale ones either
    assert len(nsenv.load_results(tmp_path / "out").episodes) == 1 + 4
    assert len(nsenv.load_results(tmp_path / "out", superseded=True).episodes) == 10 + 4


def earlier_env(kind, folder):
    if kind == "file":
        (folder / "d.csv").write_text("d\n" + "1\n5\n" * 9)
        return gym.make("nsenv/Newsvendor-v0", data=folder / "d.csv", bounds=(0, 9), rows=(2, 16))
    if kind == "budget":
        return VariationBudget(short(drift={"kind": "sine", "period": (9, 20)}), 1e-3)
    return short(noise=0.1)


@pytest.mark.parametrize("kind", ["options", "file", "budget"])
@pytest.mark.parametrize(("step", "rows"), [("0.1", 1), ("0.2", 2)])
def test_new_envs_join_a_row_only_if_the_agent_is_unchanged(
    kind, step, rows, tmp_path, monkeypatch
):
    policy = nsenv.Policy(lambda seen, state: (-float(from_environment()) * seen, state))
    agents, out = {"mine": Configured(from_environment), "policy": policy}, tmp_path / "out"
    monkeypatch.setenv("LAB_STEP", "0.1")
    nsenv.compare(agents, {"old": earlier_env(kind, tmp_path)}, 2, out)
    monkeypatch.setenv("LAB_STEP", step)
    nsenv.compare(agents, {"new": short()}, 2, out)
    episodes = nsenv.load_results(out).episodes
    assert len(episodes) == 8 and episodes.agent.nunique() == 2 * rows
    assert set(episodes.query("env == 'new'").agent) == set(agents)


def test_an_agent_that_cannot_be_checked_is_kept_apart_until_it_is(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("LAB_STEP", "0.1")
    agents = {"mine": Configured(from_environment), "ogd": "ogd"}
    envs = [short(drift=np.random.default_rng(seed).normal(size=(30, 3))) for seed in (0, 1)]
    envs = dict(zip("ab", envs, strict=True))
    for reused in (0, 4):
        for name, env in envs.items():
            assert nsenv.compare(agents, {name: env}, 2, tmp_path).reused == reused
    assert caplog.text.count("mine could not be shown to play as it did") == 1
    assert nsenv.load_results(tmp_path).episodes.agent.nunique() == 3
    together = nsenv.compare(agents, envs, 2, tmp_path)
    assert numbers(nsenv.load_results(tmp_path)).equals(numbers(together))


def test_one_agent_under_two_names_and_settings_keeps_both(tmp_path, monkeypatch):
    for expected in (0, 2):
        for step in ("0.1", "0.2"):
            monkeypatch.setenv("LAB_STEP", step)
            agents = {step: Configured(from_environment)}
            assert nsenv.compare(agents, short(), 2, tmp_path).reused == expected
    assert nsenv.load_results(tmp_path).episodes.regret.nunique() == 4
    assert nsenv.compare({"renamed": agents["0.2"]}, short(), 2, tmp_path).reused == 2


def test_a_change_that_one_episode_would_miss_is_seen_in_the_source(lab):
    nsenv.compare("lab_agent:Mine", short(), 2, "out")
    lab("1.0 * g", "1.0 * g if g[0] < 99 else 0")
    assert nsenv.compare("lab_agent:Mine", short(), 2, "out").reused == 0


def test_an_env_that_changes_takes_every_agents_episodes_with_it(tmp_path, monkeypatch):
    loss = nsenv.Loss(
        lambda x, t: float(from_environment()) * ((x - t) ** 2).sum(),
        lambda x, t: float(from_environment()) * 2 * (x - t),
        minimizer=lambda t: t,
    )
    monkeypatch.setenv("LAB_STEP", "1")
    nsenv.register("lab/Scaled-v0", loss, nsenv.Box(-1, 1, dim=1), np.ones((3, 1)))
    env = gym.make(gym.registry.pop("lab/Scaled-v0"))
    nsenv.compare("ogd(step=0.1)", env, 1, tmp_path)
    monkeypatch.setenv("LAB_STEP", "2")
    nsenv.compare("center", env, 1, tmp_path)
    assert list(nsenv.load_results(tmp_path).episodes.regret) == [6.0]


def test_configurations_under_one_name_are_all_shown(tmp_path):
    runs = [
        nsenv.compare({"mine": f"ogd(step={step})"}, {"task": short(noise=noise)}, 2, tmp_path)
        for step, noise in ((0.1, 0.1), (0.2, 0.1), (0.2, 0.5))
    ]
    episodes = nsenv.load_results(tmp_path).episodes
    assert sorted(episodes.regret) == sorted(r for run in runs for r in run.episodes.regret)
    latest = episodes.query("env == 'task' and agent == 'mine'")
    assert list(latest.regret) == list(runs[-1].episodes.regret)


def test_the_released_folder_opens_whole_and_can_be_added_to(tmp_path):
    released = Path(__file__).parents[2] / "released" / "0.1.0"
    expected = json.loads((released / "expected.json").read_text())["results"]
    folder = shutil.copytree(released / "results", tmp_path / "results")
    columns = ["env", "agent", "seed", "regret", "loss"]
    assert nsenv.load_results(folder).episodes[columns].to_numpy().tolist() == expected
    env = gym.make("nsenv/Quadratic-v0", horizon=50)
    added = nsenv.compare(["ogd", "center"], env, 3, folder).episodes
    after = nsenv.load_results(folder).episodes
    assert sorted(after.regret) == sorted([*(row[3] for row in expected), *added.regret])
    assert len(pd.read_parquet(folder / "episodes.parquet")) == len(after)


class Fragile(Configured):
    def reset(self, facts, seed):
        if seed == 3:
            raise ValueError("diverged")
        super().reset(facts, seed)


def test_a_run_on_other_seeds_does_not_erase_a_failure(tmp_path):
    for seeds in ([1, 2, 3], [1, 2]):
        nsenv.compare(Fragile(lambda: 0.1), short(), seeds, tmp_path)
    loaded = nsenv.load_results(tmp_path)
    assert loaded.failures.seed.tolist() == [3] and loaded.summary().status.tolist() == ["failed"]
