"""Item 9 of the PHQ-9 asks about thoughts of death or self-harm. No fault elsewhere may hide an answer to it."""

import filecmp
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.local_time import Itinerary
from diurna.core.storage import user_path
from diurna.readers.tables.table import shorten
from diurna.settings import Overrides
from diurna.settings.questionnaires import Questionnaire, all_questionnaires
from diurna.settings.study import StudySettings, TableName
from diurna.study.answer_times import read_answer_times
from diurna.study.assessments import phq_scores
from diurna.study.folder import Study
from diurna.study.long_format import join_questions
from diurna.study.people import Roster, read_people
from diurna.study.phq_columns import SELF_HARM, WORDING, PhqColumns, read_answers, settle_columns
from diurna.study.questionnaire_columns import find_score_columns
from diurna.study.recordings import find_recordings
from diurna.study.scoring import item_scores, shown_first_code
from diurna.study.sheet import WHEN, Sheet
from diurna.study.sheet_files import read_sheets
from diurna.study.sources import Feed, find_feeds
from diurna.study.study_file import data_folder, sound_settings

COLUMNS = ["person", "date", "item9", "phq9", "doubt"]
# The item of other questionnaires that asks about suicide.
SUICIDE_ITEMS = {"madrs": 10, "bdi2": 9}
PHQ_ITEM = "PHQ-9 item 9"
# A PHQ-9 is also asked at intake, or now and then in a diary.
TABLES: tuple[TableName, ...] = ("assessments", "reports", "people")
# Where the column of people or dates is not named, the first heading that fits the earliest of these stands in.
STAND_INS = {
    ("person",): ("person|participant|subject|patient|alias|record_id|external|token", r"(^|_)(p?id|code|name)($|_)"),
    WHEN: ("end_?date", "date|datum", "time"),
}


def read_item9(study_folder: Path, overrides: Overrides | None = None) -> pd.DataFrame | None:
    """List the answers to PHQ-9 item 9 (thoughts of death or self-harm) that are above zero, or may be.

    It works even where the rest of the study cannot be read.

    Parameters
    ----------
    study_folder : str or Path
        The study folder, or its settings file.
    overrides : Settings or dict, optional
        Overrides these values of `study.toml`, and no others.

    Returns
    -------
    pandas.DataFrame or None
        `person`, `date`, `item9` (0 to 3), `phq9` (0 to 27) and `doubt`, with undated answers first and then the
        latest. A value that cannot be read is NaN or NaT, and `doubt` says what is uncertain. None if the study has no
        item 9. MADRS item 10 and BDI-II item 9 are listed too, on their own scales, and `question` then says which
        each row is.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import diurna
    >>> study = pathlib.Path(tempfile.mkdtemp())
    >>> _ = (study / "assessments.csv").write_text("person,date,phq9,item9\\na,2024-03-01,4,0\\nb,2024-03-01,17,2\\n")
    >>> diurna.read_item9(study)["person"].tolist()
    ['b']
    """
    return _read_answers(user_path(study_folder), overrides, {})


def with_travellers_dates(
    answers: pd.DataFrame | None, study: Study, overrides: Overrides | None
) -> pd.DataFrame | None:
    """The list is first made before any recording is read. Those may show that someone answered on another clock."""
    return _read_answers(study.path, overrides, study.itineraries) if study.itineraries else answers


def _read_answers(study: Path, overrides: Overrides | None, itineraries: dict[str, Itinerary]) -> pd.DataFrame | None:
    settings = sound_settings(study, overrides or {})
    return list_item9(study, settings, find_feeds(data_folder(study, settings), settings, lenient=True), itineraries)


def list_item9(
    study: Path, settings: StudySettings, feeds: list[Feed], itineraries: dict[str, Itinerary] | None = None
) -> pd.DataFrame | None:
    """As `read_item9`, for these feeds alone."""
    zone = settings.timezone or ""
    zones = dict.fromkeys(find_recordings(study, feeds, lenient=True)[0], zone)
    roster = Roster(zones, zone, itineraries=itineraries or {})
    for feed in (feed for feed in feeds if feed.table == "people"):
        with suppress(DiurnaError):
            read_people(read_sheets(feed, settings, roster.zones)[0], roster)
    found: list[pd.DataFrame] = []
    for feed, sheet in _sheets(feeds, settings, roster):
        with suppress(DiurnaError):
            found += _answers(sheet, feed, roster, settings)
    if not found:
        return None
    table = pd.concat(found).sort_values("item9", ascending=False, kind="stable")
    if "question" in table:
        table["question"] = table["question"].fillna(PHQ_ITEM)
    table = table[table["date"].isna() | ~table.duplicated(table.columns.drop(["item9", "phq9"]))]
    return table.sort_values(["date", "person"], ascending=[False, True], na_position="first", ignore_index=True)


def _sheets(feeds: list[Feed], settings: StudySettings, roster: Roster) -> Iterator[tuple[Feed, Sheet]]:
    """All that can be read. One export may serve as several tables, and is read once."""
    read: list[Feed] = []
    for feed in (feed for name in TABLES for feed in feeds if feed.table == name):
        with suppress(DiurnaError, PermissionError, FileNotFoundError):
            if not any(_repeats(feed, other) for other in read):
                yield from ((feed, sheet) for sheet in read_sheets(feed, settings, roster.zones, lenient=True))
                read.append(feed)


def _repeats(feed: Feed, other: Feed) -> bool:
    is_alike = not feed.received and "item9" not in feed.required and (feed.is_plain or feed.table != other.table)
    pairs = zip(feed.parts, other.parts, strict=True) if len(feed.parts) == len(other.parts) else None
    return is_alike and pairs is not None and all(filecmp.cmp(one.path, two.path, shallow=False) for one, two in pairs)


def _answers(sheet: Sheet, feed: Feed, roster: Roster, settings: StudySettings) -> Iterator[pd.DataFrame]:
    """For each column that is or may be item 9, the rows that someone should see."""
    _name_stand_ins(sheet)
    join_questions(sheet, is_questionnaire=True)
    table = sheet.table
    texts = [sheet.wording(column) for column in range(len(table.columns))]
    is_meant = feed.table == "assessments" or "item9" in feed.required
    # In another table, Q9 may be of any questionnaire, and phq_mood any item.
    in_phq = [is_meant or bool(re.search(f"phq|{WORDING[-1]}", text)) for text in texts]
    if not any(in_phq):
        return
    taken = [table.find("person"), table.find(*WHEN), table.find("case")]
    questionnaires = all_questionnaires(settings.questionnaires)
    elsewhere = find_score_columns(sheet, questionnaires, questionnaires, taken)
    columns = settle_columns(sheet, [*taken, *(column for own in elsewhere.values() for column in own.used)])
    ninths = [columns.items[9]] if 9 in columns.items else []
    ninths += [column for column in columns.maybe_item9 if is_meant or SELF_HARM.search(texts[column])]
    rows = _people_and_dates(sheet, roster, settings).assign(phq9=_totals(sheet, columns, settings))
    for column in [column for column in ninths if in_phq[column]]:
        values, coded, unreadable = read_answers(sheet, column)
        is_sure = column == columns.items.get(9)
        others = [read_answers(sheet, item) for item in (columns.items.values() if is_sure else [column])]
        shown = shown_first_code(np.concatenate([each.values[each.coded] for each in others]))
        # In doubt, the coding that lists more people.
        first_code: int | None = 0 if shown == 0 else settings.phq_first_code
        if first_code is None and len(others) == 9:
            first_code = shown
        values = values - coded * (first_code or 0)
        unreadable |= np.isfinite(values) & ~np.isin(values, (0, 1, 2, 3))
        own_rows = table.rows if table.cell_rows is None else table.cell_rows[:, column]
        broken = np.isin(own_rows, list(table.broken_rows))
        doubts = {
            f"{shorten(table.headings[column])} may not be item 9": not is_sure,
            "the answers may be coded 1 to 4": coded & (first_code is None),
            "the answer cannot be read": unreadable,
            "the row's cells may have shifted": broken,
            "the date cannot be read": rows["date"].isna(),
            "the person has no folder and no row in people.csv": ~rows["person"].isin(list(roster.zones)),
        }
        flags = pd.DataFrame(doubts, index=rows.index).to_numpy()
        listed = (values > 0) | unreadable | broken
        said = [
            f"{table.locate(row)}: {'; '.join(np.array(list(doubts))[own])}" if own.any() else ""
            for row, own in zip(own_rows[listed], flags[listed], strict=True)
        ]
        answers = rows.assign(item9=np.where(unreadable | (values == 0), np.nan, values))[listed]
        yield answers.assign(doubt=pd.array(said, dtype="str"))[COLUMNS]
    for name in (name for name in SUICIDE_ITEMS if name in elsewhere and elsewhere[name].items):
        yield _other_answers(sheet, rows, questionnaires[name], elsewhere[name].items)


def _other_answers(sheet: Sheet, rows: pd.DataFrame, questionnaire: Questionnaire, items: list[int]) -> pd.DataFrame:
    """Where the coding is in doubt, the answers are listed as they stand, which lists more people."""
    number = SUICIDE_ITEMS[questionnaire.name]
    values, _, unreadable = read_answers(sheet, items[number - 1])
    doubt = "the answers may be coded from 1"
    with suppress(DiurnaError):
        values, doubt = item_scores(_apart(sheet, set()), questionnaire, items)[0][:, number - 1], ""
    unreadable &= np.isnan(values)
    answers = rows.assign(item9=values, doubt=np.where(unreadable, "the answer cannot be read", doubt))[COLUMNS]
    return answers.assign(question=f"{questionnaire.title} item {number}")[(values > 0) | unreadable]


def _name_stand_ins(sheet: Sheet) -> None:
    for names, patterns in STAND_INS.items():
        table = sheet.table
        fitting = [place for pattern in patterns for place, key in enumerate(table.keys) if re.search(pattern, key)]
        fitting = [place for place in fitting if "birth" not in table.keys[place]]
        if fitting and table.find(*names) is None:
            headings = [names[0] if place == fitting[0] else own for place, own in enumerate(table.headings)]
            sheet.table = replace(table, headings=headings)


def _apart(sheet: Sheet, refused_rows: set[int]) -> Sheet:
    return replace(sheet, table=replace(sheet.table, refused_rows=refused_rows))


def _people_and_dates(sheet: Sheet, roster: Roster, settings: StudySettings) -> pd.DataFrame:
    table, refused = sheet.table, set[int]()
    roster = replace(roster, zones=dict(roster.zones))
    rows = pd.DataFrame({"person": "", "date": np.datetime64("NaT", "ns")}, index=range(len(table)))
    with suppress(DiurnaError):
        rows["person"] = roster.identify(sheet)
    with suppress(DiurnaError):
        dates = read_answer_times(_apart(sheet, refused), rows["person"], roster, settings)["date"]
        rows["date"] = dates.mask(np.isin(table.rows, list(refused)))
    unnamed = [f"row {number} of {file}" for file, number in map(table.file_and_row, table.rows)]
    return rows.assign(person=rows["person"].where(rows["person"] != "", unnamed).astype("str"))


def _totals(sheet: Sheet, columns: PhqColumns, settings: StudySettings) -> pd.Series | float:
    refused = set(sheet.table.broken_rows)
    with suppress(DiurnaError):
        totals = phq_scores(_apart(sheet, refused), columns, settings.phq_first_code).reindex(columns=["phq9"])
        return totals["phq9"].mask(np.isin(sheet.table.rows, list(refused)))
    return np.nan
