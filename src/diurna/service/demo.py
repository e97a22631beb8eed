"""`diurna demo --serve`: the service, with simulated people whose data run up to today."""

import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.local_time import DAY
from diurna.core.progress import log
from diurna.core.storage import remove
from diurna.features.study import build_features
from diurna.service import accounts, enrolment
from diurna.service.answers import Assessment, Report, keep_assessment, keep_report
from diurna.service.server import serve
from diurna.service.store import Person, Store
from diurna.service.team import analyses
from diurna.service.team.findings import keep_findings
from diurna.service.uploads import keep_file, new_draft
from diurna.settings import Overrides, make_settings
from diurna.study.cache_folder import cache_of
from diurna.study.folder import open_study
from diurna.study.simulation.study import TIMEZONE, Part, simulate_study
from diurna.workflows.run import run_tasks
from diurna.workflows.stored_model import StudyModel

ACCOUNT = "demo"
SETTINGS = """
[forecast]
features = "crafted"

[service]
title = "Simulated study"
consent = "This is a demonstration, and everyone in it is simulated. Please enter nothing about yourself."
help_text = "A real study says here where to get help. If you need help now, call your local emergency number."
model = "model"
show_forecast = true
schedule.phq9_every_days = 14
questions.stress = { text = "How stressed were you today?", low = "Not at all", high = "Extremely" }
questions.mood = { text = "How was your mood today?", low = "Sad", high = "Happy" }
"""
# What is planted, by a person's place in the study. The first is the one whose link is printed.
DAYS_SINCE_SYNC = {1: 3.4, 2: 4.3, 3: 6.5}
SELDOM_WORN, SELDOM_ANSWERS, WORSENING, UNREADABLE_FILE, ITEM9_TODAY = (3, 4), (3, 5), 6, 7, 8


def serve_demo(out: Path | None, port: int, settings: Overrides, *, people: int, days: int, effect: float) -> None:
    """Without `out`, the study is deleted when the service stops."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="diurna-demo-")))
        study, source = out or scratch / "study", scratch / "simulated"
        if study.exists() and (study.is_file() or any(study.iterdir())):
            raise DiurnaError(f"{study} is not empty. Give the demo a new folder, or use 'diurna serve {study}'.")
        if out is None:
            stack.callback(remove, cache_of(study))
        log.info("Simulating %d people for the %d days up to today.", people, days)
        simulate_up_to_today(source, study, people=people, days=days, effect=effect, seed=make_settings(settings).seed)
        store = stack.enter_context(Store(study, settings))
        serve(store, "127.0.0.1", port, lambda: print(*fill(store, source), sep="\n"))


def simulate_up_to_today(source: Path, study: Path, *, people: int, days: int, effect: float, seed: int) -> None:
    """The data go to `source`, and the settings and the table of people to `study`."""
    first_date = f"{pd.Timestamp.now(TIMEZONE).tz_localize(None) - days * DAY:%Y-%m-%d}"
    parts: tuple[Part, ...] = ("ratings", "cohort")
    simulate_study(source, parts, people=people, days=days, effect=effect, seed=seed, first_date=first_date)
    study.mkdir(parents=True, exist_ok=True)
    shutil.copy(source / "people.csv", study)
    (study / "study.toml").write_text((source / "study.toml").read_text(encoding="utf-8") + SETTINGS, encoding="utf-8")


def fill(store: Store, source: Path) -> Iterator[str]:
    """Enrol everyone, send their data, and fit and apply a model. Gives the lines that say how to get in."""
    ids = sorted(folder.name for folder in (source / "recordings").iterdir())
    links, now = enrolment.enrol(store, ids), pd.Timestamp.now(TIMEZONE)
    reports, assessments = (pd.read_csv(source / f"{name}.csv") for name in ("reports", "assessments"))
    for place, person in enumerate(enrolment.person_named(store, given) for given in ids):
        _send_recordings(store, person, place, source / "recordings" / person.id, now)
        _send_ratings(store, person, place, reports[reports["person"] == person.id])
        _send_questionnaires(store, person, place, assessments[assessments["person"] == person.id], now)
    with store.writing() as database:
        database.execute("UPDATE answers SET received_s = given_s")
        database.execute("UPDATE people SET enrolled_s = (SELECT min(given_s) FROM answers WHERE person = number)")
        database.execute("UPDATE people SET consented_s = enrolled_s WHERE id != ?", [ids[0]])
        database.execute(
            "UPDATE item9 SET handled_s = noticed_s, handled_by = ? WHERE date < ?", [ACCOUNT, f"{now:%Y-%m-%d}"]
        )
    log.info("Fitting a model on them.")
    results = run_tasks(build_features(open_study(store.study, store.overrides)), ["forecast", "screen"])
    StudyModel.from_results(results).save(store.study / "model")
    for job in (analyses.compliance, analyses.model):
        keep_findings(store, job.__name__, job(store.study, store.overrides))
    accounts.set_password(store, ACCOUNT, password := secrets.token_hex(8))
    yield "Everyone in this study is simulated."
    yield f"A participant's link: {links[ids[0]]['link']}"
    yield f"A two-minute laboratory session with a simulated strap: {enrolment.public_url(store)}/lab, then Rehearse"
    yield f"The team signs in at {enrolment.public_url(store)}/staff as {ACCOUNT}, with the password {password}"


def _send_recordings(store: Store, person: Person, place: int, folder: Path, now: pd.Timestamp) -> None:
    synced = now - DAYS_SINCE_SYNC.get(place, 0) * DAY
    for path in sorted(folder.iterdir()):
        samples = pd.read_parquet(path)
        clock = samples["time"].dt.tz_convert(TIMEZONE).dt
        is_charging = clock.hour.between(12, 12 + (clock.day * place) % 4, "left")
        is_worn = clock.hour.between(9, 15) if place in SELDOM_WORN else ~is_charging
        if len(samples := samples[is_worn & (samples["time"] < synced)]):
            _send_file(store, person, path.name, samples.to_parquet(index=False))
    if place == UNREADABLE_FILE:
        _send_file(store, person, "export.zip", b"PK\x03\x04 An export whose download was cut short.")
    with store.writing() as database:
        database.execute("UPDATE uploads SET received_s = ? WHERE person = ?", [synced.timestamp(), person.number])


def _send_file(store: Store, person: Person, name: str, content: bytes) -> None:
    with new_draft(store, person) as draft:
        draft.add(content)
        keep_file(store, person, name, draft)


def _send_ratings(store: Store, person: Person, place: int, rows: pd.DataFrame) -> None:
    for left, row in zip(range(len(rows), 0, -1), rows.itertuples(), strict=True):
        if place not in SELDOM_ANSWERS or left > 14 or left % 3 == 0:
            stress = min(row.stress + 45 * (place == WORSENING and left <= 6), 100)
            report = Report(time=_evening_of(row.date).to_pydatetime(), answers={"stress": stress, "mood": row.mood})
            keep_report(store, person, report)


def _send_questionnaires(store: Store, person: Person, place: int, rows: pd.DataFrame, now: pd.Timestamp) -> None:
    """The first person's latest is left for the visitor to answer."""
    for row in rows.iloc[: -1 if place == 0 else None].itertuples():
        given = min(_evening_of(row.date), now)
        item9 = max(row.item9, 2 * (place == ITEM9_TODAY and given.date() == now.date()))
        items: list[int | None] = [*map(len, np.array_split(range(row.phq9 - row.item9), 8)), int(item9)]
        keep_assessment(store, person, Assessment(time=given.to_pydatetime(), instrument="phq9", items=items))


def _evening_of(date: str) -> pd.Timestamp:
    return pd.Timestamp(f"{date} 21:00", tz=TIMEZONE)
