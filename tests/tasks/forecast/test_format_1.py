"""Version 0.1.0 wrote these forecasters and their forecasts, from simulated days. They are never rewritten."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from diurna.models import state, storage
from diurna.models.attention_lstm import AttentionLSTM
from diurna.models.multitask import MultiTaskL21
from diurna.models.personal import PersonalForecaster
from diurna.models.profiles import ProfileGroups
from diurna.settings.study import RatingSettings
from diurna.tasks.forecast.model import ForecastModel
from diurna.tasks.forecast.rating import RatingModel

FIXTURE = Path(__file__).parents[2] / "fixtures" / "forecasters_v1"
DAYS = pd.read_csv(FIXTURE / "days.csv", parse_dates=["date"])
PEOPLE = pd.read_csv(FIXTURE / "people.csv", index_col="person")


def assert_same_forecasts(forecaster, kind):
    np.testing.assert_allclose(forecaster.predict(DAYS, DAYS["answer"], PEOPLE), DAYS[kind], atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["personal", "paper", "groups", "lstm", "no sensors"])
def test_each_kind_forecasts_as_it_did_also_when_saved_anew(kind, tmp_path):
    model = ForecastModel.load(FIXTURE / "forecast")
    model.save(tmp_path)
    for one in (model, ForecastModel.load(tmp_path)):
        assert_same_forecasts(one.ratings[kind].forecaster, kind)


def test_estimators_that_were_saved_on_their_own_open():
    folders = sorted(FIXTURE.glob("forecast/rating-*"))
    assert_same_forecasts(PersonalForecaster.load(folders[0]), "personal")
    paper, lstm = (ForecastModel.load(FIXTURE / "forecast").ratings[kind].forecaster for kind in ("paper", "lstm"))
    paper.groups_, paper.linear_ = ProfileGroups.load(folders[1]), MultiTaskL21.load(folders[1])
    lstm.network_ = AttentionLSTM.load(folders[3])
    assert_same_forecasts(paper, "paper")
    assert_same_forecasts(lstm, "lstm")


def test_a_setting_that_a_later_format_renames_does_not_break_them(monkeypatch):
    class Renamed(RatingSettings):
        ends: tuple[float, float] | None = None

    version = state.FORMAT_VERSION
    Renamed.migrations = {version: lambda old: {"ends": old.pop("range"), **old}}
    monkeypatch.setitem(state.stored_types(RatingModel), "scale", Renamed)
    for module in (state, storage):
        monkeypatch.setattr(module, "FORMAT_VERSION", version + 1)
    rating = ForecastModel.load(FIXTURE / "forecast").ratings["personal"]
    assert (rating.scale.ends, rating.scale.range) == ((0, 100), None)
    assert_same_forecasts(rating.forecaster, "personal")
