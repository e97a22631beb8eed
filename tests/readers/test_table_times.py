import re
from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diurna.core.errors import DiurnaError
from diurna.readers.tables.cell_parts import CellParts
from diurna.readers.tables.table import Table
from diurna.readers.tables.times import TimeKind, read_times
from diurna.settings.study import SourceSettings

DATE, LOCAL, UTC, ELAPSED = TimeKind.DATE, TimeKind.LOCAL, TimeKind.UTC, TimeKind.ELAPSED


def times(cells, heading="time", **spelling):
    column = pa.chunked_array([cells], pa.string())
    return read_times(Table("t.csv", [heading], [column], np.arange(len(cells)) + 2, SourceSettings(**spelling)), 0)


def ns(*moments):
    return [pd.Timestamp(moment).as_unit("ns").value for moment in moments]


@pytest.mark.parametrize(
    ("cell", "expected", "kind"),
    [
        *[
            (cell, "2024-03-14", DATE)
            for cell in [
                *["2024-03-14", "2024/3/14", "14/03/2024", "3/14/24", "14.3.2024", "14. 3. 2024", "20240314"],
                *["14-Mar-24", "March 14th, 2024", "Thu 14/03/2024", "Thursday, 14 March 2024", "45365"],
            ]
        ],
        ("03.04.2024", "2024-04-03", DATE),
        ("3/14/2024 12:05 AM", "2024-03-14 00:05", LOCAL),
        ("Mar 14, 2024 at 12:05:09\u202fp.m.", "2024-03-14 12:05:09", LOCAL),
        ("14.03.2024, 9:05:01,25", "2024-03-14 09:05:01.25", LOCAL),
        ("2024-03-14 24:00", "2024-03-15", LOCAL),
        ("45365.75", "2024-03-14 18:00", LOCAL),
        ("2024-03-14T09:00:00.123456789Z", "2024-03-14 09:00:00.123456789", UTC),
        ("2024-03-14 09:00:00 +0530", "2024-03-14 03:30", UTC),
        ("2024-03-14 09:00 GMT-6", "2024-03-14 15:00", UTC),
        ("1710406800.1", "2024-03-14 09:00:00.1", UTC),
        ("1710406800100", "2024-03-14 09:00:00.1", UTC),
        ("1710406800100001", "2024-03-14 09:00:00.100001", UTC),
        ("1710406800100000001", "2024-03-14 09:00:00.100000001", UTC),
        ("12.25", "1970-01-01 00:00:12.25", ELAPSED),
        ("01:02:03.5", "1970-01-01 01:02:03.5", ELAPSED),
    ],
)
def test_spellings(cell, expected, kind):
    read = times([cell], heading="date")
    assert (read.ns.tolist(), read.kinds.tolist()) == (ns(expected), [kind])


@pytest.mark.parametrize("cell", ["2024-02-30", "2024-03-14 25:00", "March 2024", "2024-03-14 09:00 IST", "9999-01-01"])
def test_what_is_no_moment_is_unreadable(cell):
    assert times(["2024-03-01", cell]).kinds.tolist() == [DATE, TimeKind.UNREADABLE]


def test_one_date_settles_the_order_for_all():
    assert times(["03/04/2024", "13/04/2024"]).ns.tolist() == ns("2024-04-03", "2024-04-13")
    assert times(["03/04/2024", "04/13/2024"]).ns.tolist() == ns("2024-03-04", "2024-04-13")


@pytest.mark.parametrize(
    ("cells", "order", "last"),
    [(["01/01/2024", "03/04/2024"], "mdy", "2024-03-04"), (["24-03-24", "24-03-25"], "ymd", "2024-03-25")],
)
def test_an_order_that_no_date_shows_needs_the_setting(cells, order, last):
    with pytest.raises(DiurnaError, match=rf"row 3: time is '{cells[1]}'.*date_order = \"{order}\""):
        times(cells)
    assert times(cells, date_order=order).ns[-1] == ns(last)[0]


def test_seconds_or_day_numbers_need_the_setting():
    with pytest.raises(DiurnaError, match="time_unit"):
        times(["45365.5"])
    assert times(["45365.5"], time_unit="excel").ns.tolist() == ns("2024-03-14 12:00")
    assert times(["45365.5"], time_unit="ms").ns.tolist() == [45_365_500_000]


@given(
    st.lists(st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)), max_size=6),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y%m%d"]),
    st.sampled_from(["T%H:%M:%S.%f", " %I:%M:%S.%f %p", " %H:%M:%S,%f"]),
    st.lists(st.integers(-48, 56), min_size=7, max_size=7) | st.none(),
)
def test_any_spelling_gives_the_same_moments(moments, day, clock, quarter_hours):
    moments = [datetime(2024, 1, 31), *moments]
    if quarter_hours:
        zones = [timezone(timedelta(minutes=15 * count)) for count in quarter_hours]
        moments = [moment.replace(tzinfo=zone) for moment, zone in zip(moments, zones, strict=False)]
    assert times([moment.strftime(f"{day}{clock}%z") for moment in moments]).ns.tolist() == ns(*moments)


def test_dates_with_the_year_first_and_no_leading_zeros_are_not_taken_for_swapped():
    visits = [datetime(2024, 8, 15), datetime(2024, 9, 15), datetime(2024, 11, 10), datetime(2024, 12, 10)]
    assert times([f"{day.year}-{day.month}-{day.day}" for day in visits]).ns.tolist() == ns(*visits)


def test_swapped_dates_are_found_also_where_they_fill_whole_blocks_of_a_file():
    moments = pd.date_range("2024-03-01", "2024-03-20", freq="6h")

    def read(up_to_the_12th):
        blocks = [
            moments[moments.day <= 12].strftime(up_to_the_12th),
            moments[moments.day > 12].strftime("%d/%m/%Y %R"),
        ]
        column = pa.chunked_array(map(list, blocks), pa.string())
        return read_times(Table("t.csv", ["time"], [column], np.arange(len(moments)) + 2), 0)

    with pytest.raises(DiurnaError, match="swapped day and month"):
        read("%Y-%d-%m %R")
    assert read("%Y-%m-%d %R").ns.tolist() == ns(*moments)


@pytest.mark.parametrize(
    "blocks",
    [
        [["2024-03-01T10", "2024-03-02T10"], ["2024-03-03 10:00", ""]],
        [["2024-03-01 10:00", "2024-03-02 10:00"], ["Sun Mar 03 10:00:00 2024", ""]],
    ],
)
def test_blocks_in_iso_8601_and_the_others_do_not_change_how_each_is_read(blocks):
    found = read_times(Table("t.csv", ["time"], [pa.chunked_array(blocks)], np.arange(4) + 2), 0)
    assert found.ns[:3].tolist() == ns(*pd.date_range("2024-03-01 10:00", periods=3))
    assert found.kinds.tolist() == [TimeKind.LOCAL] * 3 + [TimeKind.UNREADABLE]


@pytest.mark.parametrize("clock", ["10:60", "10:15:60", "10:75:00 PM", "25:00"])
def test_a_time_that_no_clock_shows_is_unreadable(clock):
    found = times([f"1/13/2024 {clock}", "1/13/2024 10:15:59"])
    assert found.kinds.tolist() == [TimeKind.UNREADABLE, LOCAL]


@given(st.lists(st.from_regex(r"\A[aé ]{0,3}[0-9]{0,4}(:[0-9]{0,2})?x?\Z"), max_size=8), st.integers(0, 8))
def test_cells_are_cut_as_if_each_had_been_matched(cells, cut):
    pattern = r"^(?P<word>\D*)(?P<number>\d*)(?::(?P<after>\d+))?$"
    sliced = pa.array(["before", *cells], pa.string())[1:]
    parts = CellParts(pa.chunked_array([sliced[:cut], sliced[cut:]]), pattern)
    for name in ("word", "number", "after"):
        expected = [(match and match[name]) or "" for match in map(re.compile(pattern).match, cells)]
        assert parts.text(name).to_pylist() == expected
        assert parts.lengths(name).tolist() == [len(text.encode()) for text in expected]
        if name != "word":
            assert parts.number(name).tolist() == [int(text or 0) for text in expected]
