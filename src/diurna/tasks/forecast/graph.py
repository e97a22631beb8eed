"""One rating's ONNX graph: from a person's history to the next forecast and its interval."""

from typing import Any

import ndonnx as ndx

from diurna.models.contract import Departure
from diurna.models.graph import PROFILE, Graph
from diurna.models.panel_graph import GraphPanel
from diurna.models.terms import add_up
from diurna.tasks.forecast.model import ForecastModel

ABOUT = {
    "use": "Run it once a day, on the person's whole history. It keeps no state, so late or corrected days simply go "
    "into their rows.",
    "date": "The day to forecast, as days since 1970-01-01.",
    "answers": "The person's answers, on each rating's own scale. There is a row for every calendar day, oldest first, "
    "and the last is the day before `date`. A day with several answers has their mean. There may be no rows.",
    "sensors": "Features of the same days as `answers`. A column with a `file` is that graph's output. One with a "
    "`statistic` is taken over the known minutes of its `channel` within its `hours` (sd divides by n, coverage is the "
    "share of minutes that are known), and is NaN if there are none, or if less than `needs_share` of `needs_hours` "
    "is known. Minutes with the device off are unknown. The column named coverage is the share of the "
    "day's minutes with any data. A day is NaN throughout if that is 0 or under `min_coverage`. Any other column "
    "is a measure of sleep, rhythm or the heart, as its `meaning` and Diurna's docs/sleep.md define it.",
    "profile": PROFILE,
    "forecast": "The forecast of the answer on `date`. For a yes/no rating, the probability of yes.",
    "estimate": "The estimate of the answer on `date`. For a yes/no rating, the probability of yes.",
    "low": "The lower end of the interval.",
    "high": "The upper end of the interval.",
}
SAME_DAY = {
    "use": "Run it at the time of the answer, on the person's whole history. It keeps no state.",
    "date": "The day to estimate, as days since 1970-01-01.",
    "sensors": ABOUT["sensors"] + " A column with `until_answer` is of the day after its row, so the last row has that "
    "of `date`, and the rows start a day before the first recording. It is computed as if that day's recording ended "
    "at the whole minute of its first answer, without any sample whose epoch runs past that. A day with no answer ends "
    "at the median hour of the person's earlier answers or, before their first, at `usual_hour`.",
}


def forecast_graph(
    model: ForecastModel, label: str, person: str | None, sensors: list[dict[str, Any]]
) -> tuple[Graph, list[Departure]]:
    """The graph, and how it departs from the model. `sensors` describes the forecaster's sensor columns."""
    words, hours = (ABOUT | SAME_DAY, {"usual_hour": model.same_day.usual}) if model.same_day else (ABOUT, {})
    rating, graph = model.ratings[label], Graph(kind=model.noun, label=label, use=words["use"], **hours)
    forecaster, departures = rating.forecaster.for_export(person)

    def table(name: str, rows: list[str], columns: list[dict[str, Any]], **about: Any) -> Any:
        return graph.input(name, [*rows, len(columns)], meaning=words[name], **about, columns=columns)

    date = graph.input("date", [1], meaning=words["date"])
    ranges = {name: one.scale.range for name, one in model.ratings.items()}
    answers = table("answers", ["days"], [{"name": name, "range": ranges.get(name)} for name in model.labels])
    # The last column is for the interval, which follows the answers even where the forecast may not.
    values = [answers if rating.uses_answers else answers * ndx.nan, answers[:, model.labels.index(label), None]]
    if sensors:
        values.insert(1, table("sensors", ["days"], sensors, min_coverage=model.min_coverage))
    traits = [covariate.describe() for covariate in forecaster.traits]
    profile = table("profile", [], traits) if traits else None
    panel = GraphPanel(
        person, date, [*model.labels, *forecaster.sensor_columns, ""], ndx.concat(values, axis=1), profile
    )

    given, observed = (panel.columns([name])[:, 0] for name in (label, ""))
    forecast, doubt = add_up(forecaster.terms(panel, given)), forecaster.doubt(panel, given)
    record = rating.record(panel, given, observed, forecast, doubt)
    for name, value in (
        {model.noun: record["forecast"]} | (rating.interval(record) if rating.conformal else {})
    ).items():
        graph.output(name, value[-1], [1], meaning=words[name])
    return graph, departures
