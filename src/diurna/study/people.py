"""Who is in a study: its folders of recordings, people.csv, and the ids in its other tables."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from unicodedata import normalize

import numpy as np
import pandas as pd

from diurna.core.local_time import Itinerary
from diurna.readers.tables.table import name_key
from diurna.settings.study import check_timezone
from diurna.study.covariates import DESIGN_COLUMNS
from diurna.study.sheet import Sheet

# Without people.csv, an id that has no recordings is taken for a slip unless it is on this many rows.
ROWS_OF_A_REAL_PERSON = 3
WHOLE_NUMBER = re.compile(r"([0-9]+)\.0")
MAX_AGE_YEARS = 120
AGE_BAND = (
    r"^(?:[<>≤≥]=?|under|over)? *([0-9]+(?:\.[0-9]+)?) *(?:(?:[-\u2013\u2014]|to) *([0-9]+))? *(?:y|yrs|years)? *"
    r"(?:\+|(?:and|or) (?:over|older|under|younger))? *(?:y|yrs|years)?$"
)


def fold(person: str) -> str:
    """Letter case does not tell people apart, nor does the way in which a program stores an id."""
    return as_typed(person.strip()).casefold()


def as_typed(person: str) -> str:
    """A file system may store an accent apart from its letter, and pandas may write 15 as 15.0."""
    return found[1] if (found := WHOLE_NUMBER.fullmatch(person)) else normalize("NFC", person)


def _loosely(person: str) -> str:
    """What a spreadsheet leaves of an id, or a typist may make of it: 007 and 7.0, 1E3 and 1000, p-01 and P1."""
    if re.fullmatch(r"[0-9]+([.,][0-9]*)?([eE][+-]?[0-9]{1,2})?", person):
        return f"{float(person.replace(',', '.')):.15g}"
    return re.sub(r"(?<![0-9])0+(?=[0-9])", "", re.sub(r"[\W_]", "", fold(person)))


def _number(person: str) -> int | None:
    found = re.fullmatch(r"\D*([0-9]{1,18})(?:\.0)?", person)
    return int(found[1]) if found else None


def _is_bare(person: str) -> bool:
    return person.removesuffix(".0").isdigit()


def _by_number(people: Iterable[str]) -> dict[int | None, list[str]]:
    numbered: dict[int | None, list[str]] = {}
    for person in sorted(people):
        numbered.setdefault(_number(person), []).append(person)
    return numbered | {None: []}


def _same_number(given: str, numbered: dict[int | None, list[str]]) -> str | None:
    """S02 where `given` is 2, or 2 where it is S02. Letters that differ, as in A2 and B2, tell people apart."""
    others = [person for person in numbered.get(_number(given), []) if person != given]
    return others[0] if len(others) == 1 and _is_bare(given) != _is_bare(others[0]) else None


def spelt_in_two_ways(people: Collection[str], listed: Collection[str]) -> Iterator[tuple[str, str]]:
    """The pairs of ids that may be one person's, unless the table of people has both."""
    firsts, numbered = dict[str, str](), _by_number(people)
    for person in sorted(people):
        twin = firsts.setdefault(_loosely(person), person)
        twin = twin if twin != person else _same_number(person, numbered) or person
        if twin < person and not (person in listed and twin in listed):
            yield twin, person


@dataclass
class Roster:
    """Everyone known so far, with their zone or "". It is `closed` where people.csv lists the people."""

    zones: dict[str, str]
    study_zone: str
    closed: bool = False
    # The journeys that people's recordings show, once those have been read.
    itineraries: dict[str, Itinerary] = field(default_factory=dict)

    def identify(self, sheet: Sheet) -> pd.Series:
        """Each row's person, spelt as their folder is."""
        column = sheet.table.require("person")
        ids = sheet.texts(column)
        sheet.table.refuse(np.asarray(ids == ""), column, ". Fill it in, or remove the row.")
        folded = {fold(person): person for person in self.zones}
        rows = ids.value_counts(sort=False)
        spelt = {given: given if given in self.zones else folded.get(fold(given)) for given in rows.index}
        unknown = [given for given, person in spelt.items() if person is None]
        unclaimed = set(self.zones) - set(spelt.values())
        is_list = sheet.lists_people
        alike = {_loosely(person): person for person in sorted(unclaimed if is_list else self.zones)}
        numbered = _by_number(unclaimed)
        for given in unknown:
            trusted = is_list or (not self.closed and rows[given] >= ROWS_OF_A_REAL_PERSON)
            twin = alike.get(_loosely(given)) or _same_number(given, numbered)
            if twin is not None or not trusted:
                sheet.table.refuse(np.asarray(ids == given), column, _unknown_person(given, twin, self.zones))
            spelt[given] = folded.setdefault(fold(given), as_typed(given))
        for person in spelt.values():
            self.zones.setdefault(str(person), self.study_zone)
        return ids.map(spelt).astype("str")

    def zones_of(self, people: pd.Series) -> pd.Series:
        return people.map(self.zones).fillna(self.study_zone).astype("str")


def _unknown_person(given: str, twin: str | None, known: Iterable[str]) -> str:
    if twin is not None and twin[0].isdigit() and given[0].isdigit():
        return (
            f", but the study has {twin!r}. A spreadsheet turns such ids into numbers and drops leading zeros: "
            f"format the column as text and write {twin}, or rename the folder."
        )
    if twin is not None and _number(given) is not None and _number(given) == _number(twin):
        return (
            f", who has no recordings (is it {twin!r}?). Correct the id or, in this file's source in study.toml, "
            f'write id_like = "{twin}". If they are two people, list both in people.csv.'
        )
    close = [twin] if twin else get_close_matches(given[:100], list(known), n=1)
    return (
        f", who has no folder in recordings/ and no row in people.csv. Correct the id"
        f"{f' (is it {close[0]!r}?)' if close else ''}, or add the person to people.csv."
    )


def read_people(sheet: Sheet, roster: Roster, named: Iterable[str] = ()) -> pd.DataFrame:
    """One row a person. Several rows, as REDCap gives for each event, are joined where they agree.

    A column of text is kept as a category, and noted as unused unless the settings have `named` it.
    """
    if (instrument := sheet.table.find("redcap_repeat_instrument", "repeat_instrument")) is not None:
        sheet.drop(sheet.table.filled(instrument), "row", "belongs to a repeating instrument")
    table = sheet.table
    people = roster.identify(sheet)
    roster.closed = True
    texts = {"timezone": table.find("timezone", "time_zone"), "gender": table.find("gender", "sex")}
    texts |= {name: table.find(name) for name in DESIGN_COLUMNS}
    columns = {name: column for name, column in texts.items() if column is not None}
    cells = {name: _category(sheet, column) for name, column in columns.items()}
    if (age := table.find("age")) is not None and (middles := _middles_of_age_bands(sheet, age)) is not None:
        columns["age"], cells["age"] = age, middles
    if "gender" in cells:
        cells["gender"] = cells["gender"].str.normalize("NFKC").str.lower().str.rstrip(".")
    for zone in cells["timezone"].dropna().unique() if "timezone" in cells else []:
        try:
            check_timezone(zone)
        except ValueError as error:
            table.refuse(np.asarray(cells["timezone"] == zone), columns["timezone"], f". {error}.")
    numeric = sheet.numeric_columns([table.find("person"), *columns.values()], ["age"])
    cells |= {name: pd.Series(sheet.numbers(column)) for name, column in numeric.items()}
    used, wanted = [table.find("person"), *columns.values(), *numeric.values()], set(map(name_key, named))
    for name, column in table.other_columns(used, []).items():
        if name_key(name) in wanted:
            columns[name], cells[name] = column, _category(sheet, column)
        elif name != "age" and not sheet.is_bookkeeping(column):
            # Other settings may name it later, as a stored model's do.
            category = _category(sheet, column)
            cells |= {name: category} if category.groupby(people).nunique().max() == 1 else {}
    sheet.note_unused([*used, *columns.values()])
    if "age" in numeric:
        cure = "Correct it or, if it means no answer, list it under `missing` in study.toml."
        is_wrong = np.asarray((cells["age"] < 0) | (cells["age"] > MAX_AGE_YEARS))
        table.refuse(is_wrong, numeric["age"], f", which is no age in years. {cure}")
    for name in numeric.keys() - {"age"}:
        sheet.refuse_undeclared_codes(numeric[name], cells[name].to_numpy(), "correct it")
    by_person = pd.DataFrame(cells, index=people.index).groupby(people.rename("person"))
    for name, column in (columns | numeric).items():
        differs = cells[name].notna() & (cells[name] != by_person[name].transform("first"))
        table.refuse(np.asarray(differs), column, ", but an earlier row gives this person another. Keep one of them.")
    joined = by_person.first()
    if "timezone" in joined:
        roster.zones.update(joined["timezone"].dropna())
    return joined


def _category(sheet: Sheet, column: int) -> pd.Series:
    """Spellings that differ only in letter case are one category, written as it first was."""
    texts = sheet.texts(column).str.normalize("NFKC")
    return texts.groupby(texts.str.casefold()).transform("first").where(sheet.answered(column))


def _middles_of_age_bands(sheet: Sheet, column: int) -> pd.Series | None:
    """Each age in years, if any is given as a band such as 40-44. An open band such as 65+ counts as its limit."""
    texts, answered = sheet.texts(column), sheet.answered(column)
    limits = texts.str.extract(AGE_BAND, flags=re.IGNORECASE).astype(float)
    if limits[1].isna().all():
        return None
    is_wrong = answered & ~np.asarray(limits.mean(axis=1) <= MAX_AGE_YEARS)
    sheet.table.refuse(is_wrong, column, ", which is neither an age in years nor a band such as 40-44 or 65+.")
    sheet.note("noted", "column", "age is given in bands, and each counts as its middle")
    return limits.mean(axis=1).where(answered)
