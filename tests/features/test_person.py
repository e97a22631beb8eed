import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from diurna.features import new_days
from diurna.features.refresh import refresh_person
from diurna.study import cache
from diurna.study.cache_folder import study_cache_folder
from tests.service.running import wait_until
from tests.studies import features_of, random_day, series, write_study


def beats(start, count=2000):
    rr_ms = 800 + 40 * np.sin(np.arange(count))
    return pd.DataFrame({"time": pd.Timestamp(start) + pd.to_timedelta(rr_ms.cumsum(), unit="ms"), "rr_ms": rr_ms})


def assert_same_as_from_nothing(study, tmp_path):
    fresh = shutil.copytree(study, tmp_path / f"fresh{time.time_ns()}")
    grown, fresh = features_of(study), features_of(fresh)
    pd.testing.assert_frame_equal(grown.days, fresh.days, check_exact=True)
    pd.testing.assert_frame_equal(grown.quality, fresh.quality)
    for table in ("minutes", "windows"):
        pd.testing.assert_frame_equal(*(getattr(one.person("a"), table) for one in (grown, fresh)), check_exact=True)


def watch(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(arguments) or function(*arguments))
    return calls


@pytest.fixture
def study(tmp_path):
    days = {f"a/{day}.csv": random_day(f"2024-01-0{day}", day) for day in (1, 2, 4)}
    return write_study(tmp_path / "study", days | {"b/1.csv": random_day("2024-01-01", 9)})


def test_only_new_files_are_read_and_only_their_days_computed(study, monkeypatch):
    before = sorted(study.rglob("*"))
    features_of(study)
    assert sorted(study.rglob("*")) == before
    reads, days = watch(monkeypatch, cache, "read_file_in_parts"), watch(monkeypatch, new_days, "extract_days")
    features_of(study)
    assert reads == days == []
    features_of(write_study(study, {"a/late.csv": random_day("2024-01-03", 3)}))
    assert [path.name for path, *_ in reads] == ["late.csv"]
    # Wear at midnight rests on the day before.
    assert [day.date.day for _, batch, *_ in days for day in batch] == [3, 4, 2]


def test_a_growing_study_gives_the_numbers_of_a_run_from_nothing(study, tmp_path):
    features_of(study)
    uploads = [
        {"a/beats.csv": beats("2024-01-04 23:45")},
        {"a/late.csv": random_day("2024-01-03", 3).assign(light=5)},
        {"a/again.csv": pd.concat([random_day("2024-01-02", 2), random_day("2024-01-03", 3)])},
        {"a/1.csv": random_day("2024-01-01", 77)},
    ]
    for upload in uploads:
        assert_same_as_from_nothing(write_study(study, upload), tmp_path)
    assert features_of(study).days["steps_sum"][1] == random_day("2024-01-02", 2)["steps"].sum()
    for name in ("late.csv", "beats.csv"):
        (study / "recordings/a" / name).unlink()
        assert_same_as_from_nothing(study, tmp_path)


def test_a_file_is_read_again_when_its_companion_arrives(study, tmp_path):
    night = {"start": ["2024-01-02 07:00:00+0000"], "end": ["2024-01-02 09:00:00+0000"]}
    sleeps = pd.DataFrame({"sleep_id": 1} | {f"sleep_{edge}": times for edge, times in night.items()})
    stages = pd.DataFrame({"sleep_id": 1} | {f"sleep_stage_{edge}": times for edge, times in night.items()})
    stages = stages.assign(sleep_stage_type="LIGHT", sleep_stage_end="2024-01-02 08:00:00+0000")
    assert features_of(write_study(study, {"a/UserSleeps_2024.csv": sleeps})).person("a").minutes["asleep"].sum() == 120
    write_study(study, {"a/UserSleepStages_2024.csv": stages})
    assert features_of(study).person("a").minutes["asleep"].sum() == 60
    assert_same_as_from_nothing(study, tmp_path)


def test_days_do_not_depend_on_how_they_are_batched(study, tmp_path, monkeypatch):
    whole = features_of(study).days
    monkeypatch.setattr(new_days, "BATCH_SAMPLES", 1)
    monkeypatch.setattr(cache, "CHUNK_SAMPLES", 500)
    pd.testing.assert_frame_equal(features_of(shutil.copytree(study, tmp_path / "copy")).days, whole)


def test_a_day_so_far_rests_on_the_day_before_whether_or_not_that_has_an_answer(tmp_path):
    counts = np.random.default_rng(0).integers(100, 900, 2 * 1440)
    counts[20 * 60 : 25 * 60] = 0  # Only the evening shows that the first hour was spent on a table.
    person = features_of(write_study(tmp_path, {"a/x.csv": series("2024-01-01", 2880, activity=counts)})).person("a")
    for until in ({"2024-01-02": 600}, {"2024-01-01": 600, "2024-01-02": 600}):
        minutes = refresh_person(person.source, until)[0].read_table("minutes")[-1440:]
        assert minutes.dropna()["wall_minute"].tolist() == list(range(60, 600))


def test_a_changed_zone_reaches_the_cache(tmp_path):
    study = write_study(tmp_path, {"a/x.csv": series("2024-01-05 02:00", 60, zone="UTC", steps=1)})
    assert [features_of(study, {"timezone": zone}).days["date"][0].day for zone in ("UTC", "America/Chicago")] == [5, 4]


def test_an_unreadable_file_is_named_in_every_run_and_stops_nothing(study):
    (study / "recordings/a/broken.csv").write_bytes(b"\x00\x01\x02 not a table")
    for _ in range(2):
        features = features_of(study)
        assert len(features.days) == 4
        lost = features.quality.query("action == 'dropped' and unit == 'file'")
        assert lost[["person", "file"]].to_numpy().tolist() == [["a", "recordings/a/broken.csv"]]


def test_a_withdrawn_person_leaves_the_cache(study):
    folder = features_of(study).person("b").source.cache
    shutil.rmtree(study / "recordings/b")
    features_of(study)
    assert not folder.exists()


def test_a_full_disk_leaves_the_cache_whole(study, tmp_path, monkeypatch):
    features_of(study)
    write_study(study, {"a/late.csv": random_day("2024-01-03", 3)})

    def fill_the_disk(draft, path):
        if not path.name.startswith("tables"):
            return draft.rename(path)
        draft.write_bytes(draft.read_bytes()[:100])
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
        patch.setattr(Path, "replace", fill_the_disk)
        features_of(study)
    assert_same_as_from_nothing(study, tmp_path)


def test_runs_at_once_and_a_kill_leave_the_cache_whole(study, tmp_path):
    write_study(study, {f"p{n}/{day}.csv": random_day(f"2024-01-0{day}", n) for n in range(12) for day in (1, 2, 3)})
    people = study_cache_folder(study) / "people"
    command = [sys.executable, "-m", "diurna", "features", study, "-o", tmp_path / "out"]
    killed = subprocess.Popen(command)
    wait_until(lambda: killed.poll() is not None or len(list(people.glob("*"))) >= 3)
    killed.kill()
    killed.wait()
    runs = [subprocess.Popen([*command[:-1], tmp_path / out]) for out in ("out", "other")]
    assert [run.wait(300) for run in runs] == [0, 0]
    assert_same_as_from_nothing(study, tmp_path)
    days = features_of(study).days
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out/days.parquet", columns=list(days)), days)
