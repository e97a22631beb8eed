"""assessments.csv: questionnaires as totals or as items, or a yes/no case."""

from dataclasses import replace

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats
from diurna.core.errors import DiurnaError
from diurna.core.tables import KEYS
from diurna.settings import Settings
from diurna.settings.questionnaires import KNOWN, all_questionnaires
from diurna.study.answer_times import drop_undated, read_answer_times, when_columns
from diurna.study.people import Roster
from diurna.study.phq_columns import PhqColumns, settle_columns
from diurna.study.questionnaire_columns import ScoreColumns, find_score_columns
from diurna.study.scoring import checked_total, item_scores, read_total, with_items_reversed
from diurna.study.sheet import Sheet


def read_assessments(sheet: Sheet, roster: Roster, settings: Settings) -> pd.DataFrame:
    """person, date, each questionnaire's total, item9 and case, as far as given. One row a person and date."""
    case, wanted = sheet.table.find("case"), {*settings.screen.labels, *settings.questionnaires}
    taken = [sheet.table.require("person"), *when_columns(sheet), case]
    others = find_score_columns(sheet, all_questionnaires(settings.questionnaires), wanted, taken)
    taken += [column for own in others.values() for column in own.used]
    columns = settle_columns(sheet, taken)
    has_phq9 = columns.total is not None or len(columns.items) == 9
    if columns.items.keys() >= set(range(1, 9)) and ("phq8" in wanted or not has_phq9):
        phq8 = others.setdefault("phq8", ScoreColumns())
        phq8.items = phq8.items or [columns.items[number] for number in range(1, 9)]
    if not has_phq9 and case is None:
        if not others:
            raise _nothing_to_score(sheet, columns)
        wanted = wanted or set(others)
    sheet.note_unused([*taken, columns.total, columns.count, *columns.items.values()])
    drop_undated(sheet)
    scores = phq_scores(sheet, columns, _phq_first_code(settings, "phq9"))
    for name, own in others.items():
        try:
            scores[name] = _other_total(sheet, name, own, settings)
        except DiurnaError as error:
            # A questionnaire that nobody asked for must not stop a study that has its outcome.
            if name in wanted:
                raise
            sheet.note("noted", "column", f"the {KNOWN[name].title} is not used: {error}")
    if case is not None:
        scores["case"] = cases = sheet.numbers(case)
        wrong = np.isfinite(cases) & ~np.isin(cases, (0, 1))
        sheet.table.refuse(wrong, case, ". Write 1 or yes for a case, else 0 or no.")
    # An answer to item 9 is kept even where the rest is too incomplete to score: someone should see it.
    scored = scores.drop(columns="item9", errors="ignore").notna().any(axis=1)
    kept = np.asarray(scored | (scores.get("item9", 0) > 0))
    sheet.drop(~kept, "row", "holds no score, or too few items")
    when = read_answer_times(sheet, roster.identify(sheet), roster, settings)
    rows = pd.concat([when, scores[kept].reset_index(drop=True)], axis=1)
    rows = rows.sort_values("wall_ns", kind="stable")[[*KEYS, *scores]]
    repeats = (rows.groupby(KEYS).count().max(axis=1) - 1).sum()
    sheet.note("dropped", "assessment", "sent twice on one day: the last counts", repeats)
    return merged_assessments(rows)


def merged_assessments(rows: pd.DataFrame) -> pd.DataFrame:
    """One row a person and date, with the highest item 9."""
    rules = {name: "max" if name == "item9" else "last" for name in rows.columns.drop(KEYS)}
    return rows.groupby(KEYS, dropna=False).agg(rules).reset_index()


def _nothing_to_score(sheet: Sheet, columns: PhqColumns) -> DiurnaError:
    if columns.items.keys() - {9}:
        return sheet.table.missing_column(next(f"item{at}" for at in range(1, 10) if at not in columns.items))
    return DiurnaError(
        f"{sheet.table.missing_column('phq9', 'case', 'item1 to item9')} Diurna also knows "
        f"{', '.join(list(KNOWN)[1:])}. Declare any other under [questionnaires.<name>], with its range and cut_off."
    )


def _phq_first_code(settings: Settings, name: str) -> int | None:
    own = all_questionnaires(settings.questionnaires)[name].first_code
    return settings.phq_first_code if own is None else own


def phq_scores(sheet: Sheet, columns: PhqColumns, first_code: int | None) -> pd.DataFrame:
    """phq9 and item9, as far as the table gives them."""
    table, items = sheet.table, dict(sorted(columns.items.items()))
    phq9, scores = replace(KNOWN["phq9"], first_code=first_code), pd.DataFrame(index=range(len(table)))
    total = read_total(sheet, phq9, columns.total, has_items=len(items) == 9)
    if columns.total is not None:
        scores["phq9"] = total
    if columns.count is not None and "phq9" in scores:
        counts = sheet.numbers(columns.count)
        answered = 9 - counts if "miss" in table.keys[columns.count] else counts
        scores.loc[answered < phq9.fewest_items, "phq9"] = np.nan
    if 9 in items:
        answers = item_scores(sheet, phq9, list(items.values()))[0]
        if len(items) == 9:
            scores["phq9"] = checked_total(sheet, phq9, answers, total, columns.total)
        else:
            problem = ", which is more than the total. Correct it, or set `phq_first_code` in study.toml."
            table.refuse(answers[:, -1] > total, items[9], problem)
        scores["item9"] = answers[:, -1]
    too_few = np.isfinite(total) & np.isnan(scores.get("phq9", total))
    sheet.note("dropped", "total", "rests on fewer than seven items", too_few.sum())
    return scores


def _other_total(sheet: Sheet, name: str, columns: ScoreColumns, settings: Settings) -> Floats:
    questionnaire, declared = all_questionnaires(settings.questionnaires)[name], settings.questionnaires.get(name)
    if columns.doubt:
        sheet.table.ask(columns.doubt, f'{name} = "your total", or {name}_1 = "your first item" and so on')
    total = read_total(sheet, questionnaire, columns.total, has_items=bool(columns.items))
    if not columns.items:
        return total
    if name == "phq8":
        questionnaire = replace(questionnaire, first_code=_phq_first_code(settings, name))
    answers, coded = item_scores(sheet, questionnaire, columns.items)
    is_stated = declared is not None and declared.reversed_items is not None
    answers = with_items_reversed(sheet, questionnaire, answers, coded, total, is_stated=is_stated)
    checked = checked_total(sheet, questionnaire, answers, total, columns.total)
    too_few = np.isnan(checked) & np.isfinite(answers).any(axis=1)
    sheet.note("dropped", "total", f"rests on too few of the {questionnaire.title}'s items", too_few.sum())
    return checked
