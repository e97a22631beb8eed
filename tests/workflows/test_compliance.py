"""Compliance on studies whose wear and answers are planted."""

import json

import pandas as pd
import pytest
from typer.testing import CliRunner

import diurna
from diurna.cli import app
from diurna.features import wear_hours
from diurna.study.cache_folder import cache_of, person_folder

ZONE = "Europe/Berlin"


def wear(study, person, first, last, hours, zone=ZONE):
    """A heart rate from 06:00, for so many hours on each of these days."""
    time = pd.date_range(first, pd.Timestamp(last) + pd.Timedelta(days=1), freq="min", inclusive="left")
    time = time[(time.hour >= 6) & (time.hour < 6 + hours)].tz_localize(zone)
    (folder := study / "recordings" / person).mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"time": time, "hr_bpm": 60 + time.minute % 7}).to_parquet(folder / "heart.parquet")


@pytest.fixture
def study(tmp_path):
    (study := tmp_path / "study").mkdir()
    (study / "study.toml").write_text(f'timezone = "{ZONE}"\n[service.targets]\nover_days = 10\n')
    return study


@pytest.fixture
def planted(study):
    """Judged on 21 March 2024, a Thursday, so the days counted are the 11th to the 20th."""
    wear(study, "keen", "2024-03-05", "2024-03-22", 16)
    wear(study, "=lax", "2024-03-05", "2024-03-20", 6)
    wear(study, "due", "2024-03-05", "2024-03-17", 12)
    wear(study, "gone", "2024-03-05", "2024-03-12", 12)
    wear(study, "new", "2024-03-17", "2024-03-20", 12)
    days = {"keen": range(5, 23), "=lax": [5, 11, 16, 20], "due": range(5, 19), "new": [18, 19, 20]}
    rows = [f"{person},2024-03-{day:02},{day}\n" for person, own in days.items() for day in own]
    (study / "reports.csv").write_text("person,date,stress\n" + "".join(rows))
    return study


def test_the_figures_are_the_planted_ones(planted):
    people = diurna.compliance(planted, date="2024-03-21").people.set_index("person")
    # The last four days may still be on the watch. Of the six before, "gone" wore it on two.
    assert people["wear_hours"].to_dict() == pytest.approx({"keen": 16, "=lax": 6, "due": 12, "gone": 4, "new": 12})
    assert people["wear_days"].to_dict() == {"keen": 9, "=lax": 9, "due": 6, "gone": 6, "new": 2}
    assert people["answer_rate"].to_dict() == {"keen": 1, "=lax": 0.3, "due": 0.8, "gone": 0, "new": 1}
    assert people.loc["new", "answers_due"] == 3
    assert people.loc["due", "sync_by"] == pd.Timestamp("2024-03-22 17:59", tz=ZONE)
    assert people.loc["keen", "last_answer"] == pd.Timestamp("2024-03-20")
    flagged = {flag: set(people.index[people[flag]]) for flag in ("low_wear", "few_answers", "must_sync")}
    assert flagged == {"low_wear": {"=lax", "gone"}, "few_answers": {"=lax", "gone"}, "must_sync": {"due", "gone"}}


def test_only_people_with_a_change_are_counted_again_and_as_from_an_empty_cache(planted, tmp_path, monkeypatch):
    def judged():
        opened.clear()
        found = diurna.compliance(planted, date="2024-03-21")
        return [table.to_csv() for table in (found.people, found.days, found.quality)]

    opened, refresh = [], wear_hours.refresh_person
    monkeypatch.setattr(wear_hours, "refresh_person", lambda source: opened.append(source.person) or refresh(source))
    (planted / "recordings" / "keen" / "broken.fit").write_bytes(b"\0\1" * 50)
    first = judged()
    assert (judged(), opened, "broken.fit" in first[2]) == (first, [], True)

    wear(planted, "due", "2024-03-05", "2024-03-19", 3)
    (planted / "recordings" / "gone" / "heart.parquet").unlink()
    (planted / "people.csv").write_text("person,timezone\n=lax,Asia/Tokyo\nkeen,\ndue,\ngone,\nnew,\n")
    damaged = person_folder(cache_of(planted), "new") / wear_hours.COUNT_FILE
    damaged.write_bytes(damaged.read_bytes()[:-1])
    updated = judged()
    assert (updated != first, opened) == (True, ["=lax", "due", "gone", "new"])
    monkeypatch.setenv("DIURNA_CACHE", str(tmp_path / "empty"))
    assert judged() == updated


def test_a_stray_recording_is_neither_the_last_sample_nor_the_start(planted):
    for year in (2000, 2090):
        time = pd.date_range(f"{year}-01-01 09:00", periods=60, freq="min", tz=ZONE)
        pd.DataFrame({"time": time, "hr_bpm": 60 + time.minute % 7}).to_parquet(
            planted / f"recordings/new/{year}.parquet"
        )
    for _ in ("counted", "cached"):
        new = diurna.compliance(planted).people.set_index("person").loc["new"]
        assert (new["answers_due"], new["last_sample"]) == (3, pd.Timestamp("2024-03-20 17:59", tz=ZONE))


def test_only_scheduled_days_are_due_and_a_small_watch_is_warned_in_time(planted):
    service = {"schedule": {"weekdays": ["mon", "wed"]}, "targets": {"upload_every_days": 9, "watch_storage_days": 4}}
    people = diurna.compliance(planted, settings={"service": service}, date="2024-03-21").people.set_index("person")
    assert people.loc["=lax", ["answers", "answers_due"]].tolist() == [2, 4]
    assert people.loc["due", "must_sync"]


def test_the_command_names_who_is_behind(planted, tmp_path):
    said = (
        CliRunner()
        .invoke(app, ["compliance", str(planted), "--date", "2024-03-23", "-o", str(tmp_path / "out")])
        .stdout
    )
    assert "5 people, over the 10 days before 2024-03-23." in said
    assert "Under the target of 10 h: gone (0.0 h), =lax (6.0 h)" in said.replace(" and ", ", ")
    assert "Past that already: due (nothing since 2024-03-17) and gone (nothing since 2024-03-12)." in said
    assert "\n'=lax," in (tmp_path / "out" / "compliance.csv").read_text()


def test_in_a_finished_study_each_persons_own_time_is_judged(planted):
    people = diurna.compliance(planted).people.set_index("person")
    assert people["answers_due"].to_dict() == {"keen": 17, "=lax": 15, "due": 13, "gone": 7, "new": 3}
    assert people.loc[["gone", "due"], "wear_hours"].tolist() == pytest.approx([12, 12 * 12 / 13])
    assert not people["must_sync"].any()


def test_a_running_study_is_judged_by_the_clock_so_that_everyone_may_be_late(study, stopped_clock):
    today = pd.Timestamp.now(ZONE).tz_localize(None).normalize()
    wear(study, "ada", today - pd.Timedelta(days=12), today - pd.Timedelta(days=4), 12)
    judged = diurna.compliance(study)
    assert judged.people["must_sync"].tolist() == [True]
    assert judged.people["answer_rate"].isna().all()
    assert "Answers are not judged" in str(judged)


def test_a_study_with_no_devices_flags_nobody_for_wear_or_syncing(study):
    (study / "recordings" / "ada").mkdir(parents=True)
    (study / "reports.csv").write_text("person,date,stress\n" + "".join(f"ada,2024-03-0{n},{n}\n" for n in (1, 2, 5)))
    [ada] = diurna.compliance(study).people.itertuples()
    assert (ada.answer_rate, ada.low_wear, ada.must_sync) == (0.5, False, False)


def test_a_watch_that_keeps_90_s_in_every_5_minutes_is_worn_in_between(study):
    starts = pd.date_range("2024-03-01", "2024-03-04", freq="5min", tz=ZONE)
    starts = starts[(starts.hour >= 8) & (starts.hour < 20)]
    bursts = [{"start": start.isoformat(), "rr_ms": [880, 900, 920, 900] * 25} for start in starts]
    (folder := study / "recordings" / "ada").mkdir(parents=True)
    (folder / "all.bursts.json").write_text(json.dumps({"bursts": bursts}))
    assert diurna.compliance(study).people["wear_hours"].item() == pytest.approx(12, abs=0.1)
