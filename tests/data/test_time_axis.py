import numpy as np
import pandas as pd
import pytest

from nsenv.data.tables import read_table
from nsenv.options import UsageError

DAYS = pd.date_range("2023-12-20", periods=50)
SOLD = np.random.default_rng(0).integers(1, 99, 50).astype(float)


def sales(days=DAYS, spelling="%Y-%m-%d"):
    return pd.DataFrame({"when": days.strftime(spelling), "sold": SOLD[: len(days)]})


def read(data, columns="sold", **options):
    return read_table(data, columns, is_demand=True, **options).values.squeeze().tolist()


@pytest.fixture
def saved(tmp_path):
    def saved(table, below=""):
        path = tmp_path / "sales.csv"
        path.write_text(table.to_csv(index=False) + below, encoding="utf-8")
        return path

    return saved


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d.%m.%y"),
        *("%m/%d/%y", "%d-%b-%y", "%b %d, %Y", "%A, %d %B %Y", "%Y年%m月%d日"),
        *("%Y-%m-%dT00:00:00Z", "%d/%m/%Y 11:30 PM", "%a %b %d 09:00:00 UTC %Y"),
        *("%m/%d/%Y 1 PM", "%Y%m%dT100000Z", "%Y-%m-%d 09:30:00 -0500", "%Y-%m-%d/2030-01-01"),
        *("%Y%m%d120000", "%Y%m%d09", "w/c %d/%m/%Y", "Week ending %b %d %Y", "%m/%d/%Y 13:00"),
        "%a %b %d %Y 00:00:00 GMT+0100 (Central European Time)",
    ],
)
def test_any_spelling_and_order_gives_the_same_rows(saved, spelling):
    assert read(saved(sales(spelling=spelling).sample(frac=1, random_state=0))) == SOLD.tolist()


@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.date,
        DAYS.to_period("D"),
        DAYS.strftime("%m/%d/%Y"),
        pd.date_range("2024-03-01", periods=50, tz="America/New_York"),
        pd.date_range("2024-03-01", periods=50, tz="America/New_York").astype(str),
        pd.date_range("2024-11-02", periods=50, freq="h", tz="America/New_York").astype(str),
        pd.bdate_range("2024-01-01", periods=50),
        pd.date_range("2024-01-01", periods=50, freq="bh"),
        pd.date_range("2024-01-01", periods=50, freq="BME"),
        pd.date_range("2024-01-01", periods=50, freq="MS").strftime("%d/%m/%Y"),
        pd.date_range("1960-01-01", periods=50, freq="MS").strftime("%b-%y"),
        pd.date_range("2024-01-01", periods=50, freq="7D").strftime("%G-W%V"),
        pd.period_range("2001Q1", periods=50, freq="Q").astype(str),
        pd.Index(45000 + np.arange(50), name="Date"),
        pd.Index(1_700_000_000_000 + 60_000 * np.arange(50), name="timestamp"),
        pd.Index(2_030_000_000 + 60 * np.arange(50), name="open_time"),
        pd.Index(45000 + np.arange(50), name="TradeDate"),
        pd.Index(1000 * np.arange(50), name="timestamp"),
        pd.timedelta_range("0h", periods=50, freq="h"),
        pd.date_range("2024-01-01", periods=50, freq="SMS"),
        pd.date_range("2024-10-07", periods=50, freq="7D").strftime("Week %V %G"),
        pd.date_range("2024-10-26", periods=50, freq="h", tz="CET").strftime("%F %H:%M %Z"),
        pd.date_range("2024-03-09", periods=50, freq="h", tz="EST5EDT").strftime("%F %H:%M %Z"),
        DAYS + pd.to_timedelta(17 + SOLD / 20, "h"),
        pd.Index(1970 + np.arange(50), name="Year"),
    ],
)
def test_an_index_of_any_regular_calendar_is_sorted_and_has_no_gaps(index):
    assert read(pd.Series(SOLD, index)[::-1], None) == SOLD.tolist()


def test_day_and_month_are_asked_for_only_where_they_matter():
    days = pd.to_datetime(["2024-01-02", "2024-01-05", "2024-02-01", "2024-03-04"])
    table = sales(days, "%d/%m/%Y")
    with pytest.raises(UsageError, match=r"day and month .* '02/01/2024' .* date_format="):
        read(table, gaps="drop")
    assert read(table, gaps="drop", date_format="%d/%m/%Y") == SOLD[:4].tolist()
    assert read(sales(DAYS[12:20], "%d/%m/%Y")[::-1]) == SOLD[:8].tolist()
    with pytest.raises(UsageError, match="date_format="):
        read(sales(DAYS[[12, 13, 16, 44]], "%y/%m/%d"), gaps="drop")


@pytest.mark.parametrize(
    "below",
    [
        "Total,2500\n",
        ",2500\n",
        "\nSource: our tills, exported 2024-03-01,,,\n",
        "\nBy year\nwhen,sold\n2023,31\n2024,44\n",
        "\nBy month\nwhen,sold,share\n2023-12,31,0.4\nJan 2024,44,0.6\n",
    ],
)
def test_rows_without_a_date_are_never_rounds(saved, below):
    assert read(saved(sales()[::-1], below), gaps="zero") == SOLD.tolist()


def test_subtotals_and_repeated_headers_are_skipped(saved):
    extra = pd.DataFrame([["Total December 2023", 400], ["when", "sold"]], columns=["when", "sold"])
    table = pd.concat([sales()[:12], extra[:1], sales()[12:30], extra[1:], sales()[30:]])
    assert read(saved(table)) == SOLD.tolist()


@pytest.mark.parametrize(
    ("below", "message"),
    [
        ("45331,5\n", "cannot read '45331' in line 52"),
        ("2024-02-30,5\n", "cannot read '2024-02-30' in line 52"),
        ("\nReturns\nday,units\n2024-02-08,3\n", "second table .* line 54"),
        ("2024-01-03,5\n", r"line 16 .* repeated in line 52.*series=.*time=\['when'"),
        ("2024-02-10,5\n", "missing between '2024-02-07' in line 51 .* gaps="),
        ("2024-02-08,1,200\n", "line 52 of the file has more cells"),
        ('2024-02-08,"5\n2024-02-09,6\n', "quote in line 52"),
    ],
)
def test_doubtful_rows_are_refused_with_their_line(saved, below, message):
    with pytest.raises(UsageError, match=message):
        read(saved(sales(), below))


@pytest.mark.parametrize("frequency", ["D", "B", "h", "bh", "15min", "W", "MS", "ME", "QS"])
def test_a_missing_period_is_an_empty_cell(frequency):
    full = pd.Series(SOLD.copy(), pd.date_range("2024-01-01", periods=50, freq=frequency))
    full.iloc[[3, 4, 20, 41]] = np.nan
    for gaps in ("zero", "previous", "drop"):
        assert read(full.dropna(), None, gaps=gaps) == read(full, None, gaps=gaps)
    assert read(full.dropna(), None, rows=(3, 18)) == SOLD[5:20].tolist()
    assert len(read_table(full.dropna(), gaps="zero").values) == 46  # prices have holidays


def test_rare_sales_are_not_taken_for_closed_days():
    sold = pd.Series(1.0, DAYS[[0, 2, 9, 16, 25, 28, 44, 49]])
    assert read(sold, None, gaps="zero") == sold.reindex(DAYS, fill_value=0).tolist()


@pytest.mark.parametrize("hours", ["%H", "%H:%M", "%I %p"])
def test_time_takes_a_date_and_an_hour(hours):
    stamps = pd.date_range("2024-01-30 05:00", periods=50, freq="h")
    table = sales(stamps, "%d.%m.%Y").assign(hour=stamps.strftime(hours))[::-1]
    assert read(table, time=["when", "hour"]) == SOLD.tolist()
    assert read(table, time=False) == SOLD[::-1].tolist()
    with pytest.raises(UsageError, match="not a time of day"):
        read(table.assign(hour=1300), time=["when", "hour"])


def test_time_takes_a_year_a_month_and_a_day():
    table = pd.DataFrame({"y": DAYS.year, "m": DAYS.month, "d": DAYS.day, "sold": SOLD})[::-1]
    assert read(table, time=["y", "m", "d"]) == SOLD.tolist()


def test_dates_that_cannot_be_read_are_refused_and_other_columns_left_alone():
    with pytest.raises(UsageError, match=r"cannot read '5\. Mai 2024'"):
        read(pd.DataFrame({"Tag": ["5. Mai 2024", "4. Mai 2024"], "sold": 1}))
    others = {"sold_to_date": 30_000, "up_to_date": 1, "price": "1985.5", "day": [3, 1, 2]}
    assert read(pd.DataFrame({"sold": [5, 6, 7], **others})) == [5, 6, 7]


@pytest.mark.parametrize(
    ("name", "spelling"),
    [("Date", "%Y%j"), ("Day", "%m/%d"), ("week", "%G%V"), ("when", "%d-%b"), ("Year", "%Y")],
)
def test_what_is_plainly_time_never_replays_backwards(name, spelling):
    days = pd.date_range("2022-11-07", periods=50, freq="7D")[::-1]
    with pytest.raises(UsageError, match="time=False"):
        read(pd.DataFrame({name: days.strftime(spelling), "sold": SOLD}), gaps="drop")


@pytest.mark.parametrize("name", ["when", "Date"])
@pytest.mark.parametrize("kind", [str, int, float])
@pytest.mark.parametrize(
    "spelling", ["%d%m%Y", "%m%d%Y", "%Y%m%d", "%d%m%y", "%m%d%y", "%y%m%d", "%d%m%Y0930"]
)
def test_dates_written_as_one_number_order_the_table(saved, name, kind, spelling):
    table = sales(spelling=spelling).astype({"when": kind}).rename(columns={"when": name})
    for data in (table[::-1], saved(table.sample(frac=1, random_state=0))):
        assert read(data) == SOLD.tolist()
    assert read(table.drop(20), gaps="zero") == [*SOLD[:20], 0, *SOLD[21:]]
    assert read(table[::-1], date_format=spelling.replace("0930", "%H%M")) == SOLD.tolist()


@pytest.mark.parametrize("spelling", ["%Y%m", "%m%Y", "%d%m%Y"])
def test_months_written_as_one_number_order_the_table(spelling):
    table = sales(pd.date_range("2019-03-01", periods=50, freq="MS"), spelling)
    assert read(table.astype({"when": int})[::-1]) == SOLD.tolist()


def test_day_and_month_in_one_number_are_asked_for_where_they_matter():
    table = pd.DataFrame({"when": [2012024, 5012024, 1022024, 4032024], "sold": SOLD[:4]})
    with pytest.raises(UsageError, match=r"day and month .* '2012024' .* date_format="):
        read(table, gaps="drop")
    assert read(table[::-1], gaps="drop", date_format="%d%m%Y") == SOLD[:4].tolist()


@pytest.mark.parametrize(
    "numbers",
    [
        31122000 + np.arange(20),
        230501 + np.arange(20),
        45000 + np.arange(20),
        1_700_000_000 + 3600 * np.arange(20),
    ],
)
def test_falling_numbers_that_may_be_dates_are_asked_about(numbers):
    table = pd.DataFrame({"k": numbers, "sold": SOLD[:20]})
    assert read(table) == read(table[::-1], time="k", gaps="drop") == SOLD[:20].tolist()
    with pytest.raises(UsageError, match="may hold times that run backwards"):
        read(table[::-1])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("k", [f"FY{year}" for year in range(2000, 2020)]),
        ("k", [f"{year}/{year % 100 + 1:02}" for year in range(1970, 1990)]),
        ("k", 2000 + np.arange(20) / 12),
        ("k", pd.date_range("2023-11-06", periods=20, freq="7D").strftime("%G%V")),
        ("k", pd.date_range("2023-11-06", periods=20, freq="25min").strftime("%H:%M")),
        ("k", 45000 + np.arange(20) / 24),
        ("created", 1_700_000_000 + np.cumsum(SOLD[:20]).astype(int)),
        ("week", [f"Week {count}" for count in range(20)]),
        ("step", np.arange(20)),
    ],
)
def test_what_looks_like_time_running_backwards_is_asked_about(saved, name, cells):
    table = pd.DataFrame({name: cells, "sold": SOLD[:20]})
    assert read(table) == read(table[::-1], time=False)[::-1] == SOLD[:20].tolist()
    for data in (table[::-1], saved(table[::-1])):
        with pytest.raises(UsageError, match=f"'{name}'.* may hold times that run backwards"):
            read(data)


@pytest.mark.parametrize(
    ("frequency", "parts"),
    [
        ("D", {"Year": "%Y", "Month": "%m", "Day": "%d"}),
        ("h", {"yr": "%Y", "mo": "%m", "dy": "%d", "hr": "%H"}),
        ("MS", {"Month": "%b", "Year": "%Y"}),
        ("MS", {"year": "%Y", "month": "%m", "day": "%A"}),
        ("W-MON", {"year": "%G", "week": "%V"}),
        ("MS", {"month": "%Y.%m"}),
    ],
)
def test_the_parts_of_a_date_are_found_by_their_names(saved, frequency, parts):
    stamps = pd.date_range("2023-11-30", periods=50, freq=frequency)
    table = pd.DataFrame({name: stamps.strftime(part) for name, part in parts.items()})
    table = table.assign(sold=SOLD).drop(20).sample(frac=1, random_state=0)
    assert read(saved(table), gaps="zero") == [*SOLD[:20], 0, *SOLD[21:]]


@pytest.mark.parametrize("rows", [5, 30, 2000])
def test_ordinary_numbers_are_not_dates(rows):
    rng = np.random.default_rng(rows)
    others = {
        "pascals": rng.normal(101_325, 700, rows).round(),
        "salary": 100 * rng.integers(101, 131, rows),
        "revenue": rng.integers(10**6, 3 * 10**7, rows),
        "rounded": 1000 * rng.integers(1000, 30_000, rows),
        "order": 10_102_001 + rng.permutation(rows),
        "shop": 1_012_020,
        "category": rng.choice([10101, 10102, 10103, 10201, 10202, 20101], rows),
        "balance": 69_000 - 13 * np.arange(rows),
    }
    sold = rng.integers(99, size=rows)
    assert read(pd.DataFrame({"sold": sold, **others})) == sold.tolist()


@pytest.mark.parametrize(
    ("days", "added"),
    [
        (pd.bdate_range("2024-01-01", periods=60), "2024-03-09"),
        (pd.bdate_range("2024-01-03", periods=60), "2024-01-20"),
        (pd.bdate_range("2024-01-01", periods=60).delete([2, 11, 23, 24]), "2024-02-18"),
        (pd.bdate_range("2024-01-02", periods=60, freq="C", weekmask="0111111"), "2024-02-05"),
        (pd.date_range("2024-01-01", periods=240, freq="bh"), "2024-02-03 11:00"),
        (pd.date_range("2024-01-01", periods=240, freq="bh"), "2024-01-30 20:00"),
        (pd.date_range("2024-01-01", periods=30, freq="7D"), "2024-05-01"),
    ],
)
def test_a_row_at_a_closed_time_changes_no_earlier_round(days, added):
    sold = pd.Series(1.0 + np.arange(len(days)), days)
    later = pd.concat([sold, pd.Series(999.0, pd.to_datetime([added]))])
    before, after = (read(table, None, gaps="zero") for table in (sold, later))
    assert after[: after.index(999)] == before[: before.index(sold[:added].iloc[-1]) + 1]
    assert read(later, None, rows=(0, 2)) == [1, 2]


def test_a_shop_that_starts_to_open_on_saturdays_has_no_gaps():
    days = pd.bdate_range("2024-01-01", periods=30)
    days = days.union(pd.bdate_range("2024-02-12", periods=20, freq="C", weekmask="1111110"))
    assert read(sales(days)) == SOLD.tolist()


def test_an_hour_that_often_sells_nothing_is_not_closed():
    hours = pd.date_range("2024-01-01", periods=24 * 70, freq="h")
    is_quiet = (hours.hour == 3) & ((hours.day % 2 == 0) | (hours.day_of_week == 1))
    sold = pd.Series(np.where(is_quiet & (hours.month == 1), 0.0, 1.0), hours)
    assert read(sold[sold > 0], None, gaps="zero") == sold.tolist()


def test_a_format_of_weeks_needs_no_weekday():
    table = sales(pd.date_range("2020-11-02", periods=50, freq="7D"), "%G%V")[::-1]
    assert read(table, time="when", date_format="%G%V") == SOLD.tolist()


@pytest.mark.parametrize("cell", ["02/30/2024 13:00", "04/31/2024 13:00"])
def test_a_day_past_its_month_does_not_spill_into_the_next(cell):
    table = sales(spelling="%m/%d/%Y 13:00")
    table.loc[49, "when"] = cell
    with pytest.raises(UsageError, match=f"cannot read '{cell}'"):
        read(table, gaps="drop")


def test_half_months_with_a_gap_are_not_filled_with_days():
    sold = pd.Series(SOLD, pd.date_range("2024-01-01", periods=50, freq="SMS"))
    with pytest.raises(UsageError, match="follow no period"):
        read(sold.drop(sold.index[20]), None, gaps="zero")


def test_an_item_of_totals_is_not_a_product():
    wide = pd.DataFrame({"figs": SOLD, "kale": 3, "all": SOLD + 3}, DAYS)
    long = wide.melt(var_name="item", value_name="sold", ignore_index=False)
    with pytest.raises(UsageError, match="'all' is the sum of the others"):
        read(long, series="item")
    assert read(long, ["sold", "figs"], series="item") == SOLD.tolist()


def test_a_mostly_empty_column_of_dates_drops_no_rows():
    with pytest.raises(UsageError, match="many rows have no date in 'when', first row 20"):
        read(sales().assign(when=DAYS.where(np.arange(50) < 20)))


def test_several_columns_of_dates_must_agree_on_the_order():
    table = sales().assign(paid=DAYS + pd.Timedelta(days=30), exported="2025-01-01")[::-1]
    assert read(table) == SOLD.tolist()
    with pytest.raises(UsageError, match="several columns hold dates: 'when', 'paid'"):
        read(table.assign(paid=DAYS))


def test_series_gives_each_item_a_column(saved):
    wide = pd.DataFrame({"figs": SOLD, "kale": SOLD[::-1]}, DAYS.rename("when"))
    wide.iloc[7, 0] = 0
    long = wide.melt(var_name="item", value_name="sold", ignore_index=False).query("sold > 0")
    path = saved(long.reset_index().sample(frac=1, random_state=0))
    for columns in ("sold", None, ["figs", "kale"]):
        assert read(path, columns, series="item", gaps="zero") == wide.to_numpy().tolist()
    respelled = long.assign(item=long.item.where(long.sold > 50, long.item.str.upper() + "\u00a0"))
    assert read(respelled, series="item", gaps="zero") == wide.to_numpy().tolist()
    assert read(long, ["sold", "kale"], series="item") == wide.kale.tolist()
    with pytest.raises(UsageError, match="row 7, column 'figs', is empty"):
        read(path, series="item")
    with pytest.raises(UsageError, match="its items are: 'figs', 'kale'"):
        read(path, "plums", series="item")


def test_a_shuffled_count_is_refused_but_one_that_turns_over_is_not():
    shuffled = pd.DataFrame({"day": np.arange(50), "sold": SOLD}).sample(frac=1, random_state=0)
    with pytest.raises(UsageError, match=r"'day'.*out of order"):
        read(shuffled)
    assert read(shuffled, time="day") == SOLD.tolist()
    fiscal = pd.DataFrame({"week": (np.arange(50) + 20) % 50 + 1, "sold": SOLD})
    assert read(fiscal) == SOLD.tolist()


@pytest.mark.parametrize("spelling", ["'%Y-%m-%d", "'%d/%m/%Y", "'%Y%m%d", "'%d%m%Y"])
def test_dates_that_a_spreadsheet_marked_as_text_order_the_rows(saved, spelling):
    assert read(saved(sales(spelling=spelling)[::-1])) == SOLD.tolist()


def test_signs_that_sum_to_the_last_one_are_no_total():
    signs = pd.DataFrame({"sold": [1.0, -1.0] * 6 + [1.0, 1.0]})
    assert read_table(signs, "sold").values.size == 14


@pytest.mark.parametrize("order", [1, -1])
def test_dates_that_a_spreadsheet_half_swapped_are_refused(order):
    table = sales()
    table["when"] = [day.strftime("%m/%d/%Y" if day.day <= 12 else "%d/%m/%Y") for day in DAYS]
    with pytest.raises(UsageError, match="day and month seem swapped"):
        read_table(table[::order], "sold")
    assert read(table, time=False) == SOLD.tolist()
