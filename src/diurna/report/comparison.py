"""The report of a comparison, and its tables in plain words."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from diurna.core.channels import describe_channel
from diurna.core.wording import sentence_case
from diurna.evaluation.gains import Gain
from diurna.figures import comparison as figures
from diurna.figures import training
from diurna.report.methods import flatten
from diurna.report.numbers import UNKNOWN, Numeral, interval, number, p_value, percent
from diurna.report.rendering import Rows, write_page
from diurna.report.sentences import comparison as words
from diurna.report.sentences.study import SIMULATED
from diurna.report.sentences.verdict import verdict
from diurna.tasks.comparison import Comparison, rebuilt_outcome, rebuilt_unit

MOST_OUTCOMES = 12
TASKS = {
    "forecast": "the model of daily ratings",
    "affect": "the affect model",
    "screen": "the screening",
    "autoencoder": "the day encoder",
}


def write_comparison(
    comparison: Comparison, path: Path, title: str, task: str, simulated: bool, variants: Mapping[str, dict[str, Any]]
) -> None:
    """`variants` has the settings of each, also of those that failed, in the order of their folders."""
    outcomes, titles = comparison.scores["outcome"].unique(), _outcome_titles(comparison, task)
    write_page(
        "comparison.html",
        path,
        comparison=comparison,
        title=title or "A comparison of settings",
        compared=TASKS[task],
        simulated=SIMULATED if simulated else "",
        variants=variants,
        outcomes={outcome: sentence_case(titles.get(outcome, outcome)) for outcome in outcomes[:MOST_OUTCOMES]},
        outcomes_left=len(outcomes[MOST_OUTCOMES:]),
        words=words,
        figures=figures,
        training=training,
        **{function.__name__: function for function in (headline_figures, score_table, pair_table, baseline_table)},
        **{function.__name__: function for function in (protocol_table, settings_tables, named)},
    )


def _outcome_titles(comparison: Comparison, task: str) -> dict[str, str]:
    """For the outcomes that the user did not name."""
    if task != "autoencoder":
        return {"screen": "screening"} if task == "screen" else {}
    return {
        rebuilt_outcome(channel, unit): f"{describe_channel(channel).words} ({unit})"
        for channel in comparison.reconstruction["channel"].unique()
        for unit in (rebuilt_unit(channel, scale_daily) for scale_daily in (False, True))
    }


def headline_figures(scores: pd.DataFrame) -> dict[str, str]:
    places, errors = words.error_places(scores), scores["error"]
    if len(scores) == 1:
        return {"Error": number(errors.iloc[0], places)}
    shown = {"Lowest": errors.min(), "First variant": errors.iloc[0], "Highest": errors.max()}
    return {name: number(error, places) for name, error in shown.items()}


def score_table(scores: pd.DataFrame, by_person: pd.DataFrame) -> Rows:
    places, changes = words.error_places(scores), by_person.sub(by_person.iloc[:, 0], axis=0)
    better = (changes < 0).where(changes.notna()).astype(float).mean().iloc[1:]
    return [
        {
            "Variant": row["variant"],
            "People": int(row["people"]),
            sentence_case(row["measure"]): interval({**row, "value": row["error"]}, places),
            "People better off than in the first": percent(better[row["variant"]]) if row["variant"] in better else "",
        }
        for row in _records(scores)
    ]


def pair_table(pairs: pd.DataFrame, scores: pd.DataFrame) -> Rows:
    """Pairs of variants, or of one variant's conditions."""
    places, rows = words.error_places(scores), []
    for row in _records(pairs):
        of_conditions = row["varied"] == "condition"
        names = words.CONDITIONS if of_conditions else {}
        rows.append(
            {"Variant": row["within"] if of_conditions else ""}
            | {side.capitalize(): names.get(row[side], row[side]) for side in ("first", "second")}
            | {"People": int(row["people"]), "Second less first": interval({**row, "value": row["difference"]}, places)}
            | {"p, paired t": p_value(row["p_paired_t"]), "p, Tukey": p_value(row["p_tukey"])}
        )
    return rows


def baseline_table(baselines: pd.DataFrame, outcome: str) -> Rows:
    verdicts: dict[str, list[str]] = {}
    for row in _records(baselines):
        if row["outcome"] == outcome:
            gain = Gain(row["gain"], row["low"], row["high"], row["baseline"], row["verdict"])
            verdicts.setdefault(row["variant"], []).append(verdict(gain))
    return [{"Variant": name, "Against its baselines": sentence_case("; ".join(own))} for name, own in verdicts.items()]


def protocol_table(protocol: pd.DataFrame) -> Rows:
    return [
        {"Variant": row["name"]}
        | {
            heading: Numeral(f"{row[column]:.2f} ± {row[f'{column}_sd']:.2f}")
            for column, heading in figures.PROTOCOL_NAMES.items()
        }
        | {"Repeats": int(row["repeats"]), "Held-out people": number(row["heldout"], 2)}
        for row in _records(protocol)
    ]


def settings_tables(variants: Mapping[str, dict[str, Any]], failed: Collection[str]) -> tuple[Rows, Rows]:
    """What each variant sets apart from the others, and what the plan sets for all."""
    given = {name: dict(flatten(settings)) for name, settings in variants.items()}
    first = next(iter(given.values()))
    shared = {key: value for key, value in first.items() if all(own.get(key) == value for own in given.values())}
    apart = [
        {
            "Variant": name,
            "Its own settings": ", ".join(f"{key} = {own[key]}" for key in own if key not in shared) or str(UNKNOWN),
            "Folder": str(UNKNOWN) if name in failed else f"variants/{at}",
        }
        for at, (name, own) in enumerate(given.items(), 1)
    ]
    return apart, [{"Setting": key, "Value": value} for key, value in shared.items()]


def named(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """With a `name` for each row: its variant, and those of the columns that differ within a variant."""
    names = table["variant"]
    for column in columns:
        if table.groupby("variant")[column].nunique().max() > 1:
            names = names + ", " + table[column]
    return table.assign(name=names)


def _records(table: pd.DataFrame) -> Rows:
    return [{str(name): value for name, value in row.items()} for row in table.to_dict("records")]
