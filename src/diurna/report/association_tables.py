"""The associations as a table in natural units."""

from typing import TYPE_CHECKING

import pandas as pd

from diurna.core.wording import sentence_case
from diurna.figures.captions import lag_name
from diurna.report.numbers import Numeral, interval, p_value
from diurna.report.rendering import Rows
from diurna.report.sentences.associations import natural_effect, significant, step_words

if TYPE_CHECKING:
    from diurna.tasks.associations.result import AssociationResult


def effects(result: "AssociationResult", label: str) -> Rows:
    tests, yes_no, rows = result.tests, result.scales[label].yes_no, []
    for row in tests[tests["label"] == label].itertuples():
        feature, (effect, low, high, spread) = result.features[row.feature], natural_effect(result, row)
        value, first, last, differences = (significant(one, high - low) for one in (effect, low, high, spread))
        odds = {"value": row.odds_ratio, "low": row.odds_ratio_low, "high": row.odds_ratio_high}
        rows.append(
            {
                "Feature": sentence_case(feature.words),
                "When": lag_name(row.lag_days, feature.is_night) if row.level == "within" else "between people",
                "For a rise of": Numeral(step_words(result, row)),
                "Percentage points" if yes_no else "Points": Numeral(f"{value} ({first} to {last})"),
                "Odds ratio for one SD": interval(odds) if yes_no and row.odds_ratio_high < 1000 else "",
                "SD over people": "" if pd.isna(spread) else differences,
                "Days": int(row.days),
                "q": p_value(row.q),
            }
        )
    return rows
