"""assessments.csv: the PHQ-9 as a total or as its nine items, or a yes/no case."""

import re

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats
from diurna.core.errors import DiurnaError
from diurna.settings.study import StudySettings
from diurna.study.people import Roster
from diurna.study.reports import drop_unfinished, read_answer_times
from diurna.study.sheet import Sheet

ITEM_KEY = re.compile(r"((?:phq(?:_?9)?_?)?(?:item|q|i)?_?0?)1")
TOTAL_NAMES = ("phq9", "phq_9", "phq9_total", "phq_9_total", "phq9_score", "phq_9_score", "phq_total", "phq_score")
ANSWERS = {
    "not_at_all": 0,
    "several_days": 1,
    "more_than_half_the_days": 2,
    "more_than_half_of_the_days": 2,
    "nearly_every_day": 3,
    "nearly_everyday": 3,
}
FEWEST_ITEMS = 7


def read_assessments(sheet: Sheet, roster: Roster, settings: StudySettings) -> pd.DataFrame:
    """person, date, and those of phq9, item9 and case that the table gives. One row a person and date."""
    sheet.table.require("person")
    drop_unfinished(sheet)
    scores = _scores(sheet, settings)
    # An answer to item 9 is kept even where the rest is too incomplete to score: someone should see it.
    scored = scores.drop(columns="item9", errors="ignore").notna().any(axis=1)
    kept = np.asarray(scored | (scores.get("item9", 0) > 0))
    sheet.note("dropped", "row", "holds no score, or fewer than seven items", (~kept).sum())
    sheet.keep(kept)
    rows = pd.concat([read_answer_times(sheet, roster, 0), scores[kept].reset_index(drop=True)], axis=1)
    rules = {name: "max" if name == "item9" else "last" for name in scores}
    assessments = rows.sort_values("wall_ns", kind="stable").groupby(["person", "date"]).agg(rules)
    sheet.note("dropped", "assessment", "sent twice on one day: the last counts", len(rows) - len(assessments))
    return assessments.reset_index()


def _scores(sheet: Sheet, settings: StudySettings) -> pd.DataFrame:
    table = sheet.table
    items = _item_columns(sheet)
    totals = [place for name in TOTAL_NAMES if (place := table.find(name)) is not None and place not in items]
    case, item9 = table.find("case"), table.find("item9", "phq9_9", "phq9_item9")
    if not items and not totals and case is None:
        raise table.missing_column("phq9", "case", "item1 to item9")
    scores = {}
    if totals:
        scores["phq9"] = total = sheet.numbers(totals[0], {})
        cure = "Correct it or, if it means no answer, list it under `missing` in study.toml."
        table.refuse((total < 0) | (total > 27), totals[0], f", but a PHQ-9 total lies between 0 and 27. {cure}")
    if items:
        answers = _item_scores(sheet, items, settings.phq_first_code)
        given = np.isfinite(answers).sum(axis=1)
        summed = np.where(given >= FEWEST_ITEMS, np.floor(np.nansum(answers, axis=1) * 9 / given.clip(1) + 0.5), np.nan)
        if totals:
            problem = ", which is not the sum of the nine items, each scored 0 to 3. Correct it, or remove the column."
            table.refuse((given == 9) & np.isfinite(total) & (total != summed), totals[0], problem)
            summed = np.where(np.isfinite(total), total, summed)
        scaled = (given < 9) & np.isfinite(summed) & ~(np.isfinite(total) if totals else np.False_)
        sheet.note("repaired", "assessment", "one or two items unanswered: total scaled up", scaled.sum())
        scores = {"phq9": summed, "item9": answers[:, -1]}
    elif item9 is not None:
        scores["item9"] = _item_scores(sheet, [item9], settings.phq_first_code or 0)[:, 0]
    if case is not None:
        scores["case"] = cases = sheet.numbers(case)
        table.refuse(np.isfinite(cases) & ~np.isin(cases, (0, 1)), case, ". Write 1 or yes for a case, else 0 or no.")
    return pd.DataFrame(scores)


def _item_columns(sheet: Sheet) -> list[int]:
    """The nine columns, under item1 to item9 or a spelling such as phq1, phq9_1 or Q1. Empty if there are none."""
    table = sheet.table
    prefixes = [match[1] for key in table.keys if (match := ITEM_KEY.fullmatch(key))]
    prefixes = ["item", *sorted(prefixes, key=lambda prefix: not prefix.startswith("phq"))]
    found = {prefix: [table.find(f"{prefix}{number}") for number in range(1, 10)] for prefix in prefixes}
    for columns in found.values():
        if None not in columns:
            return [column for column in columns if column is not None]
    for prefix, columns in found.items():
        # Beside phq1 and phq2, phq9 is an item and must not pass for the total.
        if columns[0] is not None and (table.find(*TOTAL_NAMES, "case") in (None, columns[-1])):
            raise table.missing_column(f"{prefix}{columns.index(None) + 1}")
    return []


def _item_scores(sheet: Sheet, columns: list[int], first_code: int | None) -> Floats:
    """Rows by items, scored 0 to 3."""
    table = sheet.table
    answers = np.column_stack([sheet.numbers(column, ANSWERS) for column in columns])
    coded = np.column_stack([sheet.texts(column).str.match(r"[-+0-9]") for column in columns]) & np.isfinite(answers)
    codes = answers[coded]
    if first_code is None:
        if len(codes) and np.isin(codes, (1, 2, 3)).all():
            raise DiurnaError(
                f"{table.name}: no PHQ-9 item is 0 or 4, so they may be coded 0 to 3 or 1 to 4. "
                'Set phq_first_code = 0 or 1 in study.toml: the number for "Not at all".'
            )
        first_code = int((codes == 4).any() and not (codes == 0).any())
        sheet.note("repaired", "column", "PHQ-9 items coded 1 to 4: scored 0 to 3", first_code * len(columns))
    answers[coded] -= first_code
    for column, scores in zip(columns, answers.T, strict=True):
        table.refuse(
            np.isfinite(scores) & ~np.isin(scores, (0, 1, 2, 3)),
            column,
            f", but the items run from {first_code} to {first_code + 3}. Correct it, or set `phq_first_code` or "
            "`missing` in study.toml.",
        )
    return answers
