import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import nsenv
from nsenv.data.tables import read_table
from nsenv.envs.history import training_env

SALES = pd.DataFrame(
    {
        "day": pd.date_range("2024-01-01", periods=6).astype(str),  # from a Monday
        "sold": [5, 6, 7, 8, 9, 4],
        "temp": [1.5, 2, 3, 4, 5, 6],
        "promo": [True, False, False, True, False, False],
        "sky": ["sun", "Rain", "rain ", None, "sun", "snow"],
        "code": [2, 2, 7, 7, 2, 7],
    }
)


def make(features, data=SALES, **options):
    options = {"columns": "sold", "bounds": (0, 10), **options}
    return gym.make("nsenv/Newsvendor-v0", data=data, features=features, **options)


def shown(env):
    """Return the context that precedes each round."""
    seen = [env.reset(seed=0)[0]]
    seen += [env.step(env.action_space.low)[0] for _ in range(env.unwrapped.facts.horizon - 1)]
    return np.array([env.unwrapped.facts.split(observation)[1] for observation in seen])


def test_a_round_is_preceded_by_its_own_rows_features(tmp_path):
    SALES[::-1].to_csv(tmp_path / "sales.csv", sep=";", decimal=",", index=False)
    sky = np.eye(5)[[0, 1, 1, 4, 0, 2], :4]
    crossed = np.eye(4)[[0, 1, 2, 3, 1, 2]]
    expected = np.column_stack([SALES.temp, SALES.promo, sky, crossed, np.eye(7)[:6]])
    for data in (SALES, tmp_path / "sales.csv"):
        env = make(["Temp", "promo", "sky:4", "code*promo:4", "calendar"], data)
        np.testing.assert_array_equal(shown(env), expected)


def test_a_categorical_is_read_as_text_since_later_rows_set_its_categories():
    table = SALES.astype({"code": "category"})
    np.testing.assert_array_equal(shown(make("code", table)), shown(make("code:64")))


def test_the_calendar_has_the_local_hour():
    hours = pd.date_range("2024-03-09 22:00", periods=6, freq="h", tz="America/New_York")
    context = shown(make("calendar", SALES.assign(day=hours.astype(str))))
    assert context[:, :24].argmax(axis=1).tolist() == [22, 23, 0, 1, 3, 4]
    assert context[:, 24:].argmax(axis=1).tolist() == [5, 5, 6, 6, 6, 6]


@pytest.mark.parametrize("rows", [None, (2, 6)])
def test_a_late_category_changes_no_earlier_round(rows):
    usual, late = (shown(make("sky", t, rows=rows)) for t in (SALES.replace("snow", "sun"), SALES))
    np.testing.assert_array_equal(usual[:-1], late[:-1])
    assert late[-1].argmax() == 2


def test_earlier_rows_are_learned_on_with_the_same_columns():
    env = make(["sky", "temp"], rows=(3, 6))
    both = np.vstack([shown(training_env(env)), shown(env)])
    np.testing.assert_array_equal(both, shown(make(["sky:16", "temp"])))


def test_categories_beyond_the_slots_are_reported():
    with pytest.warns(UserWarning, match="write 'sky:3'"):
        assert not shown(make("sky:2"))[-1].any()


def test_a_missing_period_does_not_give_its_demand_away():
    context = shown(make(["temp", "sky:3", "calendar"], SALES.drop(2), gaps="zero"))
    assert context[2].tolist() == [2, 0, 1, 0, *np.eye(7)[2]]


def test_beside_prices_a_feature_precedes_the_move_to_the_next_row():
    options = {"data": SALES, "columns": "sold", "values": "prices", "features": "temp"}
    assert shown(gym.make("nsenv/Portfolio-v0", **options))[:, 0].tolist() == [1.5, 2, 3, 4, 5]


def test_a_long_table_has_each_items_numbers():
    long = pd.concat([SALES.assign(item="a"), SALES.assign(item="b", temp=-SALES.temp)])
    context = shown(make(["temp", "code:2"], long, series="item"))
    expected = np.column_stack([SALES.temp, -SALES.temp, SALES.code == 2, SALES.code == 7])
    np.testing.assert_array_equal(context, expected)
    with pytest.raises(nsenv.UsageError, match="differs between items"):
        make("item", long, series="item")


def test_the_encoder_turns_tomorrows_row_into_the_same_columns():
    env = make(["temp", "sky", "code:2", "calendar"])
    encoder = pickle.loads(pickle.dumps(env.unwrapped.config.problem.encoder))
    np.testing.assert_array_equal(encoder(SALES.drop(columns="sold")), shown(env))
    (row,) = encoder({"day": "2024-01-07", "temp": 9, "sky": "hail", "code": 7.0})
    active = {name: value for name, value in zip(encoder.names, row, strict=True) if value}
    assert active == {"temp": 9, "code=7": 1, "calendar weekday=sun": 1}


@pytest.mark.parametrize(
    ("features", "data", "message"),
    [
        ("Sold", SALES, "'sold' is scored"),
        ("sky*sold", SALES, "'sold' is scored"),
        ("wind", SALES, "no column named 'wind'"),
        ("calendar", SALES.drop(columns="day"), "needs dates"),
        ("sky:5000", SALES, "limit"),
        ("temp", SALES.replace(3, np.nan), "row 2, column 'temp', is empty"),
        ("code", SALES.assign(code=list("000a00")), "holds 'a'.* :8"),
    ],
)
def test_mistakes_are_named(features, data, message):
    with pytest.raises(nsenv.UsageError, match=message):
        make(features, data)


def test_a_regressions_inputs_can_be_features_but_not_its_target():
    options = {"data": SALES, "columns": "temp", "target": "sold", "bounds": (-1, 1)}
    assert shown(gym.make("nsenv/Regression-v0", features="temp", **options))[0] == 1.5
    with pytest.raises(nsenv.UsageError, match="is scored"):
        gym.make("nsenv/Regression-v0", features="sold", **options)


def test_a_stray_word_does_not_turn_numbers_into_categories():
    table = pd.DataFrame({"sold": 1.0, "temp": ["about 9", *map(str, range(30))]})
    with pytest.raises(nsenv.UsageError, match="'temp' holds numbers, but starts with 'about 9'"):
        read_table(table, "sold", features="temp")
    assert read_table(table, "sold", features="temp:31").features.shape == (31, 31)
