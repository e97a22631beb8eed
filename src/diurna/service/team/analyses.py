"""The work that reads the study, for the team's pages. The service does it in another process."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import time
from pathlib import Path
from typing import Any

import pandas as pd

from diurna.core.local_time import DAY
from diurna.core.storage import user_path
from diurna.core.wording import counted, sentence_case
from diurna.features.study import build_features
from diurna.features.wear_hours import count_wear
from diurna.report.sentences.alerts import alert_words
from diurna.report.sentences.predictions import describe_caveats
from diurna.service.team.findings import Findings, Row
from diurna.settings import Overrides
from diurna.study.folder import Study, open_study
from diurna.study.item9 import PHQ_ITEM, list_item9
from diurna.study.received import enrolment_times_s, id_digest, read_enrolled
from diurna.study.sources import find_feeds
from diurna.study.study_file import data_folder, home_folder, sound_settings, study_settings
from diurna.tasks.compliance import judge_compliance
from diurna.tasks.predictions import Predictions
from diurna.workflows.predict import apply_model, open_for
from diurna.workflows.stored_model import load_model


def item9(study: Path, overrides: Overrides) -> Findings:
    """The answers in the study's own tables. Those sent to the service are listed as they arrive."""
    settings = sound_settings(study, overrides)
    folder = data_folder(study, settings)
    answers = list_item9(study, settings, find_feeds(folder, settings, read_enrolled(folder), lenient=True))
    rows, seen = [], Counter[str]()
    for row in [] if answers is None else _rows(answers):
        row = {"question": PHQ_ITEM} | row
        # Row numbers and doubts change as a table grows, and must not bring back an answer that was handled.
        seen[key := json.dumps([id_digest(row["person"]), row["date"], row["question"], row["item9"]])] += 1
        rows.append(row | {"key": f"{key} {seen[key]}"})
    return Findings({"item9": rows})


def compliance(path: Path, overrides: Overrides) -> Findings:
    study = open_study(path, overrides)
    now = pd.Timestamp.now(study.settings.timezone or "UTC")
    judged = judge_compliance(count_wear(study, with_quality=False), now, enrolled_s := enrolment_times_s(study.folder))
    days: dict[str, list[list[Any]]] = {}
    for day in _rows(judged.days):
        days.setdefault(day["person"], []).append([day["date"], day["wear_hours"], day["answered"]])
    people = judged.people.drop(columns=["wear_days", "last_sample", "sync_by", "must_sync"]).assign(
        last_sample_s=(judged.people["last_sample"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds(),
        timezone=judged.people["person"].map(study.timezone),
        days=[json.dumps(days.get(person, [])) for person in judged.people["person"]],
    )
    others = len(set(map(id_digest, study.people.index)) - set(map(id_digest, enrolled_s)))
    note = f"The study's own files have {counted(others, 'person')} more. Enrol them to see their figures and alerts."
    return Findings({"compliance": _rows(people)}, [note] * bool(others))


def model(path: Path, overrides: Overrides) -> Findings:
    """For the day that is about to begin."""
    service = study_settings(path, overrides).service
    fitted = load_model(home_folder(path) / user_path(service.model or ""))
    study = open_for(fitted, path, overrides)
    today = pd.Timestamp.now(study.settings.timezone or "UTC").tz_localize(None).normalize().as_unit("ns")
    found = apply_model(fitted, build_features(study), today if service.schedule.nightly_at < time(12) else today + DAY)
    tables = {
        "forecasts": [] if found.forecasts is None else _rows(found.forecasts),
        "screenings": list(_screenings(found)),
        "alerts": list(_alerts(found, study)),
        "model_notes": list(_notes_on_people(found)),
    }
    # What names a person is kept with them, so that it goes when they withdraw.
    notes = list(describe_caveats(replace(found.caveats, calendar=None, unfamiliar_channels=[]), found.noun))
    if found.estimates is not None:
        notes.append("This model makes same-day estimates, which 'diurna predict' gives, and no forecasts.")
    return Findings(tables, notes)


def _screenings(found: Predictions) -> Iterator[Row]:
    for outcome, rows in found.screenings():
        rows = rows[["person", "date", "probability", "reason"]].assign(is_positive=rows["predicted"])
        yield from _rows(rows.assign(outcome=outcome.words))


def _alerts(found: Predictions, study: Study) -> Iterator[Row]:
    """Someone who was only just enrolled has had no time to upload."""
    enrolled_s, lately = (
        enrolment_times_s(study.folder),
        pd.Timestamp.now("UTC") - study.settings.alerts.silent_days * DAY,
    )
    for row in [] if found.recent_alerts is None else _rows(found.recent_alerts):
        if row["kind"] == "silent_device" and enrolled_s.get(row["person"], 0) > lately.timestamp():
            continue
        alert = sentence_case(alert_words(row["kind"], row["label"], found))
        yield {name: row[name] for name in ("person", "date", "since", "detail")} | {"alert": alert}


def _notes_on_people(found: Predictions) -> Iterator[Row]:
    for row in [] if found.unwatched is None else _rows(found.unwatched):
        note = f"Not watched for a {alert_words(row['kind'], row['label'], found)}, because {row['reason']}."
        yield {"person": row["person"], "note": note}
    for person, channel, reason in {(own.person, own.channel, own.reason) for own in found.caveats.unfamiliar_channels}:
        yield {"person": person, "note": f"{channel} is unlike the training data: {reason}."}


def _rows(table: pd.DataFrame) -> list[Row]:
    """As SQLite takes them: dates as text, and None for what is missing."""
    names = table.columns.tolist()
    dates = {name: table[name].dt.strftime("%Y-%m-%d") for name in table.select_dtypes("datetime")}
    cells = table.assign(**dates).astype(object).where(table.notna(), None).to_numpy().tolist()
    return [dict(zip(names, row, strict=True)) for row in cells]
