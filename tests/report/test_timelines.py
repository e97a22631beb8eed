import numpy as np
import pandas as pd

from diurna.report.timelines import DAY_BUDGET, Track, draw_timelines


def test_tracks_share_a_persons_dates_and_skip_what_is_missing():
    dates = pd.to_datetime(["2024-03-01", "2024-03-02", "2024-03-05"])
    wear = pd.DataFrame({"person": "ann", "date": dates[:2], "bars": [24, 8]})
    mood = pd.DataFrame({"person": "ann", "date": dates, "dots": [0, np.nan, 9], "low": [np.nan, 1, 2]})
    timeline = draw_timelines([Track("wear", wear, (0, 24)), Track("mood", mood.assign(high=mood["low"] + 3))])["ann"]
    assert (timeline.days, timeline.is_cut) == (5, False)
    assert timeline.strips[0].paths == {"bars": "M0 0V99M1 66V99"}
    assert timeline.strips[1].paths == {"band": "M1 88 4 77 4 44 1 55", "dots": "M0 99h0M4 0h0"}


def test_a_large_study_shows_each_persons_latest_days():
    days = pd.MultiIndex.from_product([map(str, range(2000)), pd.date_range("2024-01-01", periods=200)])
    timelines = draw_timelines([Track("wear", days.to_frame(False, ["person", "date"]).assign(bars=1))])
    assert sum(timeline.days for timeline in timelines.values()) == DAY_BUDGET
    assert (timelines["7"].last, timelines["7"].is_cut) == (pd.Timestamp("2024-07-18"), True)
