"""An upload that would stall a command, or use up its memory, is left out, whether or not the service has seen it."""

from itertools import count
from types import SimpleNamespace

import pandas as pd

import diurna
from diurna.service import checking
from diurna.service.checking import Checker
from diurna.study import cache, trial_reading
from tests.service.running import SETTINGS, STEPS, TIME, send_bursts, send_file


def send_crowded_bursts(client):
    """Each would be compared with every other, which takes many minutes."""
    send_bursts(client, *((TIME, [700 + number / 1000, 800]) for number in range(20_000)))


def test_a_file_over_the_cap_on_memory_is_set_aside_and_kept(start_service):
    service = start_service(f"{SETTINGS}[service.limits]\nreading_mb = 1")
    send_crowded_bursts(service.participant("ada"))
    Checker(service.store).check_waiting()
    found = diurna.inspect(service.study)
    [problem] = [problem for problem in found["problems"] if problem["action"] == "dropped"]
    assert (found["people"]["ada"]["files"], "reading_mb" in problem["reason"]) == (0, True)
    assert (service.store.folder / ".." / problem["file"]).is_file()


def test_a_command_does_not_open_what_has_not_passed_the_caps(service, monkeypatch):
    wide = pd.DataFrame({"time": ["2024-03-01 09:00"]} | {f"sensor{number}": 1 for number in range(60)})
    long = pd.DataFrame({"time": pd.date_range("1995-01-01 09:00", periods=10_000), "steps": 5})
    for person, content in [("sound", STEPS), ("wide", wide.to_csv(index=False)), ("long", long.to_csv(index=False))]:
        send_file(service.participant(person), content=content)
    send_file(service.participant("wide"), "second.csv")
    send_bursts(service.participant("wide"), (TIME, [812, 790]))

    study = diurna.open_study(service.study)
    send_file(service.participant("sound"), "after the start.csv")
    opened, read = [], cache.read_file_in_parts
    monkeypatch.setattr(cache, "read_file_in_parts", lambda *given: opened.append(given[1]) or read(*given))
    features = diurna.build_features(study)
    assert (features.days["person"].tolist(), len(opened)) == (["sound", "wide"], 2)
    reasons = [note.reason for note in study.notes if note.action == "dropped"]
    for reason, cause in zip(reasons, ["60 channels", "10,000 days", "has checked it"], strict=True):
        assert cause in reason


def test_an_upload_that_takes_too_long_holds_up_only_the_first_command(start_service, monkeypatch):
    service = start_service(f"{SETTINGS}[service.limits]\nreading_s = 0.2")
    send_crowded_bursts(service.participant("ada"))
    notes = diurna.open_study(service.study).notes
    assert ["reading_s" in note.reason for note in notes if note.action == "dropped"] == [True]
    monkeypatch.delattr(trial_reading.CappedReader, "read")
    assert diurna.open_study(service.study).notes == notes


def test_one_persons_files_do_not_hold_up_anothers(service, monkeypatch):
    for person, name in [("ada", "1"), ("ada", "2"), ("ada", "3"), ("bob", "4")]:
        send_file(service.participant(person), name)
    read, checker, ticks = [], Checker(service.store), count(step=300)
    monkeypatch.setattr(checking, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    monkeypatch.setattr(checker.reader, "read", lambda path, name, _: read.append(name) or trial_reading.CRASHED)
    checker.check_waiting()
    assert read == ["1", "4", "2", "3"]
