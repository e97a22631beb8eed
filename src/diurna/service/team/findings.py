"""Keeping what an analysis found. Whoever has withdrawn meanwhile is left out."""

import sqlite3
import time
from dataclasses import dataclass, field
from typing import Any

from diurna.service.store import Store
from diurna.study.received import id_digest

Row = dict[str, Any]


@dataclass(frozen=True)
class Findings:
    """Rows for the database's tables, each with the id of its `person`. The `notes` must name nobody."""

    tables: dict[str, list[Row]]
    notes: list[str] = field(default_factory=list)


def keep_findings(store: Store, job: str, findings: Findings) -> None:
    people = {row["person"] for rows in findings.tables.values() for row in rows}
    digests = {person: id_digest(person) for person in people}
    with store.writing() as database:
        numbers = dict(database.execute("SELECT id_digest, number FROM people"))
        for table, rows in findings.tables.items():
            if table == "item9":
                _add_item9(database, rows)
            else:
                numbered = [row | {"person": numbers.get(digests[row["person"]])} for row in rows]
                _replace(database, table, [row for row in numbered if row["person"]])
        database.execute(
            "INSERT INTO jobs (name, ended_s, succeeded_s, notes) VALUES (:job, :now_s, :now_s, :notes) "
            "ON CONFLICT DO UPDATE SET ended_s = :now_s, succeeded_s = :now_s, notes = :notes, problem = ''",
            {"job": job, "now_s": time.time(), "notes": "\n".join(findings.notes)},
        )


def _replace(database: sqlite3.Connection, table: str, rows: list[Row]) -> None:
    database.execute(f"DELETE FROM {table}")
    if rows:
        database.executemany(f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES (:{', :'.join(rows[0])})", rows)


def _add_item9(database: sqlite3.Connection, rows: list[Row]) -> None:
    """Nothing is taken off the list, even if its row has gone from the study's table."""
    database.executemany(
        "INSERT INTO item9 (key, person_id, id_digest, is_own, date, question, answer, total, doubt, noticed_s) "
        "SELECT :key, :person, :digest, 1, :date, :question, :item9, :phq9, :doubt, :now_s "
        "WHERE :digest NOT IN (SELECT id_digest FROM withdrawals) "
        "ON CONFLICT DO UPDATE SET total = excluded.total, doubt = excluded.doubt",
        [row | {"digest": id_digest(row["person"]), "now_s": time.time()} for row in rows],
    )
