"""The service of 0.2.0 wrote this study, from made-up answers and recordings. It is never rewritten.

p01 has sent some of everything, and had a laboratory session with a strap. p02 had one with a device whose clock ran
4,000 s ahead. The link of p03 is revoked, and p04 has withdrawn. Every table of the database has rows.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import diurna
from diurna.service import backup, enrolment
from diurna.service.store import Store
from diurna.study.received import id_digest, snapshot
from tests.service.laboratory import MORNING_S
from tests.service.running import PASSWORD, rate, send_file

FIXTURE = Path(__file__).parents[1] / "fixtures/service_v1"
TOKENS = json.loads((FIXTURE / "tokens.json").read_bytes())


@pytest.fixture
def study(tmp_path):
    """A copy, since even reading leaves SQLite's files beside the database."""
    return shutil.copytree(FIXTURE / "study", tmp_path / "study")


def count_rows(study):
    with snapshot(study / "service_data/service.db") as database:
        tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {name: database.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for [name] in tables}


def test_bringing_it_to_the_present_version_keeps_every_row(study):
    before = count_rows(study)
    Store(study).close()
    assert min(before.values()) > 0
    assert before.items() <= count_rows(study).items()


@pytest.mark.parametrize("is_restored", [False, True])
def test_commands_read_all_that_was_sent_also_from_a_backup(study, tmp_path, is_restored):
    if is_restored:
        backup.restore(study, study := tmp_path / "restored")
    opened = diurna.open_study(study)
    assert list(opened.people.index) == ["p01", "p02", "p03"]
    assert (opened.reports["stress"].tolist(), opened.reports["headache"].dropna().tolist()) == (
        [40, 55, 70, 20],
        [0, 1],
    )
    assert (opened.assessments["phq9"].tolist(), opened.assessments["gad7"].dropna().tolist()) == ([9, 18], [7])
    segments = opened.segments.assign(seconds=(opened.segments["end"] - opened.segments["start"]).dt.total_seconds())
    assert segments.set_index(["person", "label"])["seconds"].to_dict() == pytest.approx(
        {("p01", "neutral"): 60, ("p01", "seated"): 90, ("p02", "neutral"): 60, ("p02", "seated"): 90}, abs=4
    )

    features = diurna.build_features(opened)
    first, second = (features.person(person).signals(0, 2**62, ["steps", "rr_ms"]) for person in ("p01", "p02"))
    assert first["steps"].values.tolist() == [12, 30, 12, 30]
    assert (first["rr_ms"].values[:4].tolist(), first["rr_ms"].values[-4:].tolist()) == (
        [780, 805, 820, 795],
        [812, 790, 805, 798],
    )
    assert pd.Timestamp(second["rr_ms"].time_ns[0]).round("ms").timestamp() == MORNING_S + 3601


LINK, ACCOUNT = "UPDATE people SET token_hash = NULL WHERE number = 1", "DELETE FROM staff"
MARKS = "UPDATE item9 SET handled_s = NULL, handled_by = NULL"


@pytest.mark.parametrize(
    ("change", "words", "about"),
    [
        *((LINK, words, 1) for words in ("enrolled", "issued a new link", "revoked the link")),
        (LINK, f"revoked the link ({id_digest('p01')})", None),
        *((ACCOUNT, words, None) for words in ("set the password of nurse", "removed the account of nurse")),
        *((MARKS, words, 1) for words in ("marked an answer as handled", "marked an answer as not handled")),
    ],
)
def test_a_restore_goes_by_the_words_that_this_version_wrote(study, tmp_path, change, words, about):
    """And it carries over only what they speak of."""
    earlier = shutil.copytree(study, tmp_path / "earlier")
    with closing(sqlite3.connect(study / "service_data/service.db")) as database, database:
        database.executescript(f"{LINK}; {ACCOUNT}; {MARKS}")
        database.execute("INSERT INTO audit VALUES (NULL, 4e9, 'nurse', ?, ?)", [words, about])
    backup.restore(earlier, study)
    kept = {
        LINK: "SELECT 1 FROM people WHERE number = 1 AND token_hash IS NOT NULL",
        ACCOUNT: "SELECT 1 FROM staff",
        MARKS: "SELECT 1 FROM item9 WHERE handled_s IS NOT NULL",
    }
    with Store(study) as store:
        assert [own for own, query in kept.items() if not store.rows(query)] == [change]


def test_links_and_accounts_work_as_they_did(study, start_service):
    service = start_service(study=study)
    clients = [service.client(token) for token in TOKENS.values()]
    assert [rate(client, stress=1).status_code for client in clients] == [200, 200, 401, 401]
    assert not send_file(clients[0], "watch/steps.csv").json()["new"]
    with pytest.raises(diurna.DiurnaError, match="has withdrawn"):
        enrolment.enrol(service.store, ["p04"])

    staff = service.client()
    staff.post("/staff/sign-in", data={"name": "nurse", "password": PASSWORD})
    shown = {
        "/staff": ["/staff/item9/2/handled", "broken.fit"],
        "/staff/people/1": ["p01@example.org", "watch/steps.csv", "No data for 2 days.", "a PHQ-9 of 10 or more"],
        "/staff/audit": ["revoked the link"],
        "/lab/sessions/1/state": ["Finished"],
        "/lab/blocks.csv": ["p01", "p02", "seated"],
    }
    for path, expected in shown.items():
        page = staff.get(path).text
        assert [words for words in expected if words not in page] == [], path
    assert "/staff/item9/1/handled" not in staff.get("/staff").text
