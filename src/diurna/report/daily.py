"""The short report of `predict`: who needs attention, and the latest figures for each person."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from diurna.core.wording import counted, sentence_case
from diurna.figures.captions import natural_order
from diurna.report import losses, tables
from diurna.report.numbers import day, decimals, interval, number
from diurna.report.people import PersonSection, Sections, add_timelines, flag_item9, headings
from diurna.report.rendering import Rows, write_page
from diurna.report.sentences.alerts import KINDS, alert_words
from diurna.report.sentences.predictions import describe_relative
from diurna.report.timelines import Track
from diurna.tasks.predictions import Predictions
from diurna.tasks.screen.affect_source import output_names

DAYS_SHOWN = 28


def write_daily_report(predictions: Predictions, path: Path) -> None:
    sections: Sections = defaultdict(PersonSection)
    tracks = _add_forecasts(predictions, sections) + _add_screening(predictions, sections)
    _add_affect(predictions, sections)
    add_timelines(tracks, sections, DAYS_SHOWN)

    recent = earlier = None
    if predictions.alerts is not None and (alerts := predictions.recent_alerts) is not None:
        alerts = alerts.sort_values(["date", "kind"], ascending=False, kind="stable")
        recent, earlier = _alert_table(alerts, predictions), len(predictions.alerts) - len(alerts)
        for person, kinds in alerts.groupby("person")["kind"].unique().items():
            sections[str(person)].flag = ", ".join(KINDS[kind] for kind in kinds)
    flag_item9(predictions.item9, sections)
    write_page(
        "daily.html",
        path,
        predictions=predictions,
        item9=tables.item9_list(predictions.item9),
        recent=recent,
        earlier=earlier,
        unwatched=_unwatched_table(predictions),
        people=dict(sorted(sections.items(), key=lambda entry: (not entry[1].flag, natural_order(entry[0])))),
        headings=headings(sections),
        lost_files=losses.lost_files(predictions.quality),
        notes=losses.notes_by_reason(predictions.quality),
    )


def _alert_table(alerts: pd.DataFrame, predictions: Predictions) -> Rows:
    return [
        {"Person": row.person, "Alert": sentence_case(alert_words(row.kind, row.label, predictions))}
        | {"Raised": row.date, "Since": row.since, "What was seen": row.detail}
        for row in alerts.itertuples()
    ]


def _unwatched_table(predictions: Predictions) -> Rows:
    return [
        {"Person": row.person, "Not watched for": f"a {alert_words(row.kind, row.label, predictions)}"}
        | {"Because": row.reason}
        for row in (() if predictions.unwatched is None else predictions.unwatched.itertuples())
    ]


def _latest(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("date", kind="stable").groupby("person").tail(1)


def _when(date: pd.Timestamp, predictions: Predictions) -> str:
    """An old figure must not pass for today's."""
    return "" if date == predictions.date else f" on {day(date)}"


def _add_forecasts(predictions: Predictions, sections: Sections) -> list[Track]:
    tracks, noun = [], predictions.noun
    for label, rows in () if predictions.ratings is None else predictions.ratings.groupby("label", sort=False):
        width = (rows["high"] - rows["low"]).median()
        places = 0 if width >= 15 else 1 if width >= 1.5 else decimals(width)
        for own in _latest(rows).itertuples():
            forecast = interval({"value": getattr(own, noun), "low": own.low, "high": own.high}, places)
            section = sections[own.person]
            section.row[f"{sentence_case(noun)} of {label}"] = forecast + _when(own.date, predictions)
            section.sentences.append(f"The {noun} of {label} for {day(own.date)} rests on {own.basis}.")
        tracks.append(Track(str(label), rows[["person", "date", "low", "high"]].assign(line=rows[noun])))
    return tracks


def _add_screening(predictions: Predictions, sections: Sections) -> list[Track]:
    tracks = []
    for outcome, rows in predictions.screenings():
        name = sentence_case(outcome.screening)
        for own in _latest(rows).itertuples():
            section, when = sections[own.person], _when(own.date, predictions)
            called = "" if own.reason else f"{own.probability:.2f}, {'positive' if own.predicted else 'negative'}"
            section.row[name] = (called or "withheld") + when
            section.sentences += [f"No {outcome.screening} for {day(own.date)}: {own.reason}."] * bool(own.reason)
            if outcome.questionnaire and pd.notna(getattr(own, "severity", None)):
                total = interval({"value": own.severity, "low": own.severity_low, "high": own.severity_high}, 0)
                section.row[f"Estimated {outcome.questionnaire.title}"] = total + when
        tracks.append(Track(f"{name} probability", rows[["person", "date"]].assign(dots=rows["probability"]), (0, 1)))
    return tracks


def _add_affect(predictions: Predictions, sections: Sections) -> None:
    """The means over each person's last 24 hours of usable windows."""
    if predictions.affect is None or predictions.affect.empty or predictions.affect_model is None:
        return
    usable = predictions.affect[predictions.affect["reason"] == ""]
    rows = usable[usable["end"] > usable.groupby("person")["end"].transform("max") - pd.Timedelta(days=1)]
    names = output_names(predictions.affect_model)
    for person, own in rows.groupby("person"):
        figures = {name: number(own[column].mean(), 2) for column, name in names.items()}
        section = sections[str(person)]
        section.sentences.append(
            f"Affect in the last 24 hours recorded, as means of {counted(len(own), 'window')} and "
            f"{describe_relative(own)}: {', '.join(map(' '.join, figures.items()))}."
        )
        if predictions.ratings is None and predictions.screening is None:
            section.row = dict(figures)
