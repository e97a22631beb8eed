import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from diurna.core.errors import DiurnaError
from diurna.features.learned.encoder import DayEncoder
from diurna.features.learned.plan import plan_channels
from diurna.features.study import build_features
from diurna.models.autoencoder.model import DayModel
from diurna.settings import make_settings
from diurna.study.folder import open_study

DAYS = 20
QUICK = {"epochs": 3, "channels": ["hr_bpm"]}


def write_person(study, person, seed, days=DAYS, late_change=0):
    """Heart rate and steps that rise at a waking hour, and a channel that never changes."""
    random = np.random.default_rng(seed)
    awake = (np.arange(1440) / 60 > random.uniform(5, 11, (days, 1))).ravel()
    table = pd.DataFrame(
        {
            "time": pd.date_range("2024-05-01", periods=days * 1440, freq="min"),
            "hr_bpm": 55 + 25 * awake + random.normal(0, 2, awake.size),
            "steps": random.poisson(10 * awake),
            "../flat": 1.0,
        }
    )
    table.loc[2 * 1440 + 30 : 3 * 1440 - 1, "hr_bpm"] = np.nan
    table.loc[12 * 1440 :, "hr_bpm"] += late_change
    (study / "recordings" / person).mkdir(parents=True)
    table.to_parquet(study / "recordings" / person / "minutes.parquet")
    (study / "study.toml").write_text('timezone = "UTC"\n')


def fit(features, kind="temporal", days=None, **chosen):
    return DayEncoder.fit(
        features, features.days if days is None else days, kind, make_settings({"autoencoder": chosen})
    )


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    study = tmp_path_factory.mktemp("study")
    for seed, person in enumerate("ab"):
        write_person(study, person, seed)
    return build_features(open_study(study))


@pytest.fixture(scope="module")
def encoder(features):
    return fit(features, epochs=3)


def test_each_channel_gives_16_features_and_what_is_left_out_is_noted(features, encoder):
    table = encoder.transform(features)
    names = [f"{channel}_learned_{number:02}" for channel in ("steps", "hr_bpm") for number in range(1, 17)]
    assert list(table) == ["person", "date", *names]
    assert len(table) == 2 * DAYS
    assert table.loc[table["hr_bpm_learned_01"].isna(), "date"].tolist() == [pd.Timestamp("2024-05-03")] * 2
    assert table["steps_learned_01"].notna().all()
    assert {(note.channel, note.unit, note.count) for note in encoder.notes} == {
        ("hr_bpm", "day", 2),
        ("../flat", "channel", 1),
    }


def test_the_summary_says_what_was_picked(encoder):
    assert "LC-LSTM-DAE (6 steps on 38 days at one sample a minute)" in encoder.summary()[1]
    table = encoder.reconstruction.set_index("channel")
    assert table.loc["hr_bpm", "model_error"] < 0.5 * table.loc["hr_bpm", "mean_day_error"]


def test_only_the_days_asked_for_are_encoded(features, encoder):
    some = features.days.iloc[[5, 30]]
    expected = encoder.transform(features).iloc[[5, 30]].reset_index(drop=True)
    pd.testing.assert_frame_equal(encoder.transform(features, some), expected, atol=1e-5)
    assert encoder.transform(features, some[:0]).shape == (0, 34)


def test_days_outside_training_do_not_reach_the_model(tmp_path):
    tables = []
    for late_change in (0, 40):
        write_person(tmp_path / str(late_change), "a", 0, late_change=late_change)
        features = build_features(open_study(tmp_path / str(late_change)))
        tables.append(fit(features, days=features.days[:12], **QUICK).transform(features))
    pd.testing.assert_frame_equal(tables[0][:12], tables[1][:12])
    assert not np.allclose(tables[0]["hr_bpm_learned_01"][12:], tables[1]["hr_bpm_learned_01"][12:])


def test_codes_decode_to_the_day_in_its_own_unit(features, encoder):
    day = features.days[:1]
    curve = encoder.decode("hr_bpm", encoder.transform(features, day)[encoder.columns_of("hr_bpm")].to_numpy())[0]
    assert (curve[:240].mean(), curve[720:].mean()) == pytest.approx((55, 80), abs=2)
    example = encoder.examples(features, day).query("channel == 'hr_bpm'")
    np.testing.assert_allclose(example["reconstructed"], curve, atol=1e-3)
    np.testing.assert_allclose(example["observed"], features.person("a").minutes["hr_bpm"][:1440], atol=1e-3)


@pytest.mark.parametrize(("kind", "fine_tune"), [("pca", False), ("static", False), ("temporal", True)])
def test_a_saved_encoder_gives_the_same_features(features, tmp_path, kind, fine_tune):
    encoder = fit(features, kind, fine_tune=fine_tune, **QUICK)
    encoder.save(tmp_path)
    loaded = DayEncoder.load(tmp_path)
    assert list(loaded.channels["hr_bpm"].personal) == (["a", "b"] if fine_tune else [])
    pd.testing.assert_frame_equal(loaded.transform(features), encoder.transform(features))
    assert (loaded.summary(), loaded.notes) == (encoder.summary(), encoder.notes)


def test_an_encoder_that_0_1_0_stored_gives_its_features_also_when_saved_anew(tmp_path):
    fixture = Path(__file__).parents[2] / "fixtures" / "encoder_v1"
    day = 2 + np.sin(np.arange(1440, dtype=np.float32) / 500).reshape(1, 1440, 1)
    day[0, 100:300] = np.nan
    from_0_1_0 = {None: [[-3.269931, 0.348723]], "p01": [[3.858725, 2.210357]]}
    DayEncoder.load(fixture / "model").save(tmp_path)
    for encoder in map(DayEncoder.load, (fixture / "model", tmp_path)):
        assert [note.count for note in encoder.notes] == [2]
        for person, codes in from_0_1_0.items():
            model = encoder.channels["eda_us"].model_of(person)
            np.testing.assert_allclose(model.encode(day), codes, atol=1e-4)


def test_a_new_person_gets_the_general_model(features, tmp_path):
    write_person(tmp_path, "new", 7, days=2)
    (tmp_path / "recordings" / "absent").mkdir()
    others = build_features(open_study(tmp_path))
    tuned, general = (fit(features, fine_tune=fine_tune, **QUICK) for fine_tune in (True, False))
    pd.testing.assert_frame_equal(tuned.transform(others), general.transform(others))
    assert not tuned.transform(features).equals(general.transform(features))


def test_a_budget_cuts_the_steps_and_the_paper_preset_does_not(features):
    def steps(chosen):
        plans, _ = plan_channels(features, features.days, "temporal", make_settings(chosen))
        return plans[0].steps, plans[0].cost_s

    few, cost_s = steps({"autoencoder": {"budget_s": 1, "channels": ["steps"]}})
    assert 50 < few < 200
    assert 0.9 < cost_s <= 1
    assert steps({"preset": "paper"})[0] == 100 * 2


def test_long_training_is_announced_with_its_duration(features, caplog, monkeypatch):
    monkeypatch.setattr("diurna.core.progress.ANNOUNCE_FROM_S", 0)
    with caplog.at_level(logging.INFO, "diurna"):
        fit(features, **QUICK)
    assert "Learning day features takes about 5 s" in caplog.text


@pytest.mark.parametrize(
    ("days", "chosen", "message"),
    [
        (4, {}, "need 5 training days"),
        (40, {"channels": ["hr"]}, "names hr, which the study does not have"),
        (40, {"channels": ["../flat"]}, "all days are alike"),
        (40, {"rate_hz": 3}, "Choose 8, 4, 2, 1"),
    ],
)
def test_what_cannot_be_learned_is_refused(features, days, chosen, message):
    with pytest.raises(DiurnaError, match=message):
        fit(features, days=features.days[:days], **chosen)


def test_a_whole_number_rate_can_be_saved_with_the_settings():
    assert '"rate_hz":8.0' in make_settings({"preset": "paper"}).autoencoder.model_dump_json()


def test_only_new_or_changed_days_are_encoded_again(tmp_path, monkeypatch):
    write_person(tmp_path, "a", 0)
    before = build_features(open_study(tmp_path))
    encoder, other = (fit(before, "pca", days, channels=["hr_bpm"]) for days in (before.days, before.days[:12]))
    assert not other.transform(before).iloc[:, :4].equals(encoder.transform(before).iloc[:, :4])

    # A late upload fills the gap in the third day, and a new day arrives.
    for date in ("2024-05-03", "2024-05-21"):
        upload = pd.DataFrame({"time": pd.date_range(date, periods=1440, freq="min"), "hr_bpm": np.arange(1440) % 50})
        upload.assign(hr_bpm=upload["hr_bpm"] + 50)[30:].to_parquet(tmp_path / f"recordings/a/{date}.parquet")
    after, encoded, encode = build_features(open_study(tmp_path)), [], DayModel.encode
    monkeypatch.setattr(DayModel, "encode", lambda model, days: encoded.append(len(days)) or encode(model, days))
    nightly = encoder.transform(after)
    # Those two, and the fourth day, whose wear is judged with the third.
    assert encoded == [3]
    withheld = after.without({"a": {"hr_bpm": {pd.Timestamp("2024-05-01")}}})
    assert encoder.transform(withheld)[encoder.columns].isna().all(axis=1).tolist() == [True] + [False] * DAYS
    for path in after.cache_for("by-day").iterdir():
        path.write_bytes(b"damaged")
    pd.testing.assert_frame_equal(nightly, encoder.transform(after), atol=1e-4)


def test_a_share_of_the_training_days_counts_only_days_that_can_be_learned_from(tmp_path):
    """The device records for an hour a day after its 40 whole days, as one that is left in a drawer may."""
    write_person(tmp_path, "p", 0, days=60)
    (path,) = (tmp_path / "recordings" / "p").iterdir()
    table = pd.read_parquet(path)
    table[(table.index < 40 * 1440) | (table["time"].dt.hour == 12)].to_parquet(path)
    features = build_features(open_study(tmp_path))
    settings = make_settings({"autoencoder": QUICK | {"min_coverage": 0.75}})
    (plan,), _ = plan_channels(features, features.days, "pca", settings, 0.5)
    assert plan.days["date"].tolist() == list(pd.date_range("2024-05-21", periods=20))
