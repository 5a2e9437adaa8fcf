import json
import pickle
import sys
import threading
from pathlib import Path

import numpy as np
import own_agents
import pytest
from released.save_fixtures import play

import nsenv
from nsenv.agent import saved
from nsenv_agents import Predictor
from nsenv_agents.gradient import ogd

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"
FOLLOWING = json.loads((RELEASED / "expected.json").read_text())["agents"]
# These have changed their rules since, and their own tests check what they had learned.
CHANGED = ("tracker", "svr")
FACTS = nsenv.Facts(nsenv.Box(dim=2), strong_convexity=1.0)


@pytest.fixture
def file(tmp_path):
    agent = nsenv.make_agent("ogd")
    agent.reset(FACTS)
    nsenv.save_agent(agent, tmp_path / "agent")
    return tmp_path / "agent"


@pytest.mark.parametrize("name", FOLLOWING)
def test_a_released_agent_goes_on(name, file):
    nsenv.save_agent(nsenv.load_agent(RELEASED / "agents" / f"{name}.pkl"), file)
    points = play(nsenv.load_agent(file), range(300, 310), name.split(".")[1])
    compared = 1 if name.startswith(CHANGED) else None
    np.testing.assert_allclose(points[:compared], FOLLOWING[name][:compared], atol=1e-9)


@pytest.mark.parametrize("name", FOLLOWING)
def test_plain_pickle_never_misreads_a_released_agent(name):
    with pytest.raises((ImportError, AttributeError)):
        agent = pickle.loads((RELEASED / "agents" / f"{name}.pkl").read_bytes())
        play(agent, [300], name.split(".")[1])


@pytest.mark.parametrize("name", ["own", "subclass", "restart-own", "random"])
def test_released_pickles_of_users_agents_go_on(name):
    old, new = nsenv.load_agent(own_agents.FOLDER / f"{name}.pkl"), own_agents.live_agents()[name]
    assert type(old) is type(new)
    np.testing.assert_allclose(*(own_agents.play(one, range(15, 45)) for one in (old, new)))


def test_released_predictors_and_unused_agents_open():
    for agent in nsenv.load_agent(own_agents.FOLDER / "unused.pkl"):
        agent.reset(FACTS.amended(budget=0.01))
        assert own_agents.play(agent, range(5)).shape == (5, 2)
    predictor = nsenv.load_agent(own_agents.FOLDER / "predictor.pkl")
    assert predictor.predict(np.zeros(3))[0].tolist() == [0, 0, 0]
    assert predictor.next_seed == 5
    old, state = nsenv.load_agent(own_agents.FOLDER / "predictor-and-state.pkl")
    new = Predictor(nsenv.make_agent("ader", rule="paper"), old.env)
    expected = new.predict(np.ones(2), new.predict(np.ones(2), new.predict(np.zeros(2))[1])[1])
    np.testing.assert_allclose(old.predict(np.ones(2), state)[0], expected[0])


def test_what_has_no_migration_is_named():
    with pytest.raises(nsenv.UsageError, match=r"0\.1\.0's DriftEnv"):
        nsenv.load_agent(own_agents.FOLDER / "env.pkl")


def test_a_local_class_is_saved_with_its_code(file, monkeypatch):
    class Local(own_agents.Averager):
        def act(self):
            return self.rule(self.x)

    agent = Local()
    agent.rule = lambda x: x / 2
    agent.reset(FACTS)
    own_agents.play(agent, range(5))
    nsenv.save_agent(agent, file)
    twin = nsenv.load_agent(file)
    np.testing.assert_array_equal(*(own_agents.play(one, range(5)) for one in (twin, agent)))
    monkeypatch.setattr(saved, "_PYTHON", "4.0")
    with pytest.raises(nsenv.UsageError, match=f"only Python 3.{sys.version_info.minor}"):
        nsenv.load_agent(file)


def test_a_changed_layout_is_refused(file, monkeypatch):
    class Wider(ogd.DescentState):
        momentum: float

    with monkeypatch.context() as patch:
        patch.setattr(ogd, "DescentState", Wider)
        with pytest.raises(nsenv.UsageError, match=r"DescentState has changed.*momentum"):
            nsenv.load_agent(file)
    nsenv.save_agent(own_agents.Averager(), file)
    monkeypatch.setattr(own_agents.Averager, "state_version", 2, raising=False)
    with pytest.raises(nsenv.UsageError, match=r"Averager has changed.*state_version 2"):
        nsenv.load_agent(file)
    monkeypatch.delattr(own_agents, "Averager")
    with pytest.raises(nsenv.UsageError, match="Averager"):
        nsenv.load_agent(file)


def test_bad_files_are_named(file):
    content, old = file.read_bytes(), (RELEASED / "agents" / "ader.gradient.pkl").read_bytes()
    plain = pickle.dumps(nsenv.load_agent(file))
    for bad, cause in [
        (content[:-1], "damaged"),
        (content[:13], "damaged"),
        (content[:-40] + bytes([content[-40] ^ 1]) + content[-39:], "damaged"),
        (content.replace(b"agent 1", b"agent 2", 1), "format 2, from a later release"),
        (old[:-20], "damaged"),
        (b"", "damaged"),
        (b"date,units\n", "no saved agent"),
        (pickle.dumps([1]), "list, not an agent"),
        (plain, "after 0.1.0"),
    ]:
        file.write_bytes(bad)
        with pytest.raises(nsenv.UsageError, match=cause):
            nsenv.load_agent(file)
    with pytest.raises(nsenv.UsageError, match="cannot read"):
        nsenv.load_agent(file.with_name("missing"))


def test_a_failed_save_keeps_the_earlier_file(file, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    content, locked = file.read_bytes(), own_agents.Averager()
    locked.lock = threading.Lock()
    monkeypatch.setattr("os.fsync", full_disk)
    for agent, cause in [(locked, "lock"), (file, "agent first"), (own_agents.Averager(), "space")]:
        with pytest.raises(nsenv.UsageError, match=cause):
            nsenv.save_agent(agent, file)
    assert [one.read_bytes() for one in file.parent.iterdir()] == [content]
