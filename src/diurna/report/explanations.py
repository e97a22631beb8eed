"""What the report picks from the forecast's explanations, and their tables in plain words."""

from typing import TYPE_CHECKING

import pandas as pd

from diurna.core.wording import sentence_case
from diurna.features.catalogue import Catalogue
from diurna.features.study import StudyFeatures
from diurna.figures.canvas import Chart
from diurna.figures.explanations import MOST_DECODED, plot_contributions
from diurna.figures.forecast import typical_people
from diurna.report.numbers import number, p_value, percent
from diurna.report.rendering import Rows
from diurna.tasks.familiarity import channel_ranges, withhold_unfamiliar

if TYPE_CHECKING:
    from diurna.tasks.forecast.explanations import Explanations
    from diurna.tasks.forecast.result import ForecastResult

MOST_WEIGHTS = 30


def worked_example(result: "ForecastResult", label: str) -> pd.Series:
    """The last held-out forecast of someone with a middling error."""
    rows = result.rows_of(label)
    people = typical_people(rows, result.metrics[label])
    return rows[rows["person"] == people[len(people) // 2]].iloc[-1]


def plot_example(result: "ForecastResult", features: StudyFeatures, row: pd.Series) -> Chart:
    familiar = withhold_unfamiliar(features, channel_ranges(features, result.cut))[0]
    return plot_contributions(result.model_before_cut.contributions(familiar, row["person"], row["date"], row["label"]))


def weighted_patterns(found: "Explanations", kind: str) -> list[str] | None:
    """The learned features that carry most weight, or None if no forecast has weights on any."""
    learned = set(found.names.loc[found.names["kind"] == kind, "feature"])
    weighted = found.weights.sort_values("size", ascending=False)["feature"] if len(found.weights) else []
    names = dict.fromkeys(column for name in weighted if (column := found.weighted_columns[name]) in learned)
    return list(names)[:MOST_DECODED] or None


def weight_table(weights: pd.DataFrame, label: str) -> Rows:
    return [
        {
            "Feature": sentence_case(row.words),
            "Mean weight": row.mean,
            "SD between people": row.sd,
            "Above zero": percent(row.share_positive),
            "Groups differ: F": "" if pd.isna(row.f) else number(row.f, 1),
            "p": "" if pd.isna(row.p) else p_value(row.p),
        }
        for row in weights[weights["label"] == label].head(MOST_WEIGHTS).itertuples()
    ]


def best_interpreted(names: pd.DataFrame, kind: str) -> Rows:
    """Li & Sano's table 3: the first of each channel's features."""
    catalogue = Catalogue(names["channel"])
    first = names[(names["kind"] == kind) & (names["rank"] == 1) & (names["total_r"] > 0)]
    return [
        {
            "Feature": sentence_case(catalogue.words(row.feature)),
            "Total correlation": number(row.total_r, 2),
            "Strongest correlations": row.top_five,
        }
        for row in first.sort_values("total_r", ascending=False, kind="stable").itertuples()
    ]


def name_table(names: pd.DataFrame, kind: str) -> Rows:
    catalogue = Catalogue(names["channel"])
    return [
        {
            "Feature": sentence_case(catalogue.words(row.feature)),
            "A high value goes with": row.when_high or "nothing clear",
            "Strongest correlations": row.top_five,
        }
        for row in names[(names["kind"] == kind) & (names["top_five"] != "")].itertuples()
    ]
