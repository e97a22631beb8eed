"""Early warning: ratings that worsen, answers that thin out, screening probabilities that rise, and silent devices."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from statistics import median_low
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats
from diurna.core.local_time import DAY, days_since_1970
from diurna.features.study import StudyFeatures
from diurna.features.summaries import summary_name
from diurna.models.surprises import FEWEST_ANSWERS
from diurna.models.worsening import Direction, WorseningDetector
from diurna.settings.alerts import AlertSettings
from diurna.tasks.reasons import LongSilent, NoRecordings, Reason, TooFewValues

if TYPE_CHECKING:
    from diurna.tasks.screen.model import ScreenModel

COLUMNS = {
    "person": "str",
    "date": "datetime64[ns]",
    "kind": "str",
    "label": "str",
    "since": "datetime64[ns]",
    "baseline": "float64",
    "recent": "float64",
    "length": "int64",
}
UNWATCHED_COLUMNS = ["person", "kind", "label", "reason"]
EPOCH = pd.Timestamp("1970-01-01")
# An alert is shown for this long. After that, someone who still sends nothing is named as unwatched.
RECENT_DAYS = 7
# A person starts as someone who gives five of six answers. The first few show how often they are asked.
ANSWERING, FIRST_ANSWERS = WorseningDetector(5 / 36, 0.1, -1.8, group_step=1.0), 5
# After this many days, they are taken not to be asked on a weekday on which they have never answered.
SCHEDULE_DAYS = 14
# They have stopped once a silence lasts a week, and this many times what nine in ten of their gaps did not exceed.
SILENCE_GAPS, LONG_GAP_QUANTILE = 3, 0.9
# Data that end longer ago than this are of a finished study, not of one that has broken down.
LONGEST_OUTAGE_DAYS = 60


def fit_detectors(reports: pd.DataFrame) -> dict[str, WorseningDetector]:
    """A detector for each rating whose answers vary within a person."""
    labels = reports.columns.drop(["person", "date"])
    fitted = {label: WorseningDetector.fit(*_values_and_days(_by_person(reports, label))) for label in labels}
    return {label: detector for label, detector in fitted.items() if detector}


def probability_detector(log_odds_sd: float) -> WorseningDetector:
    """For the log odds of windows that half overlap. `log_odds_sd` is the spread between people.

    People may differ twice as much as one person's weeks do, but that is only a guess, and counts for little. The
    persistence allows for how few values the spread then rests on.
    """
    return WorseningDetector((log_odds_sd / 2) ** 2, 0.5, group_persistence=1.1, group_answers=0.3)


def outage_until(
    last_date: pd.Timestamp, settings: AlertSettings, reports: pd.DataFrame | None = None
) -> pd.Timestamp | None:
    """Yesterday by the clock, if everyone's data ended `silent_days` or more before it.

    A study with no devices gives its `reports`, since days on which nobody is asked are no silence.
    """
    yesterday = pd.Timestamp.now().normalize().as_unit("ns") - DAY
    gaps = np.diff(np.unique(reports["date"])) // DAY if reports is not None else ()
    usual_pause = np.quantile(gaps, LONG_GAP_QUANTILE, method="higher") - 1 if len(gaps) else 0
    is_outage = settings.silent_days + usual_pause <= (yesterday - last_date).days <= LONGEST_OUTAGE_DAYS
    return yesterday if is_outage else None


@dataclass(eq=False)
class Watch:
    """Gathers the alerts up to `last_date`, and the people for whom none could be raised."""

    features: StudyFeatures
    last_date: pd.Timestamp
    _alerts: list[tuple[object, ...]] = field(default_factory=list)
    _unwatched: list[tuple[str, str, str, Reason]] = field(default_factory=list)

    @property
    def alerts(self) -> pd.DataFrame:
        """Each is dated by the last day that it rests on. `length` counts answers or days."""
        table = pd.DataFrame(self._alerts, columns=list(COLUMNS)).astype(COLUMNS)
        return table.sort_values(["date", "person", "kind", "label"], ignore_index=True)

    @property
    def unwatched(self) -> pd.DataFrame:
        return pd.DataFrame(self._unwatched, columns=UNWATCHED_COLUMNS, dtype="str")

    def rating(self, label: str, detector: WorseningDetector, bad: Direction) -> None:
        answers = _by_person(self._reports().reindex(columns=["person", "date", label]), label)
        self._name_unwatched(answers, "worsening", label, TooFewValues("answers"))
        for person, run, baseline in self._runs(answers, detector, bad):
            self._alerts.append(
                (person, run.index[-1], "worsening", label, run.index[0], baseline, run.mean(), len(run))
            )

    def answering(self, outage_until: pd.Timestamp | None = None) -> None:
        """Each day on which an answer was due counts as 1 if any rating was given, and else as 0.

        In an outage, everyone's missed answers raise an alert, however few they are yet.
        """
        answers = _by_person(self._reports().assign(answered=1.0), "answered")
        self._name_unwatched(answers, "fewer_answers", "", TooFewValues("answers"))
        due = {
            person: _answered_when_due(own, outage_until or self.last_date)
            for person, own in answers.items()
            if len(own) >= (1 if outage_until else FEWEST_ANSWERS)
        }
        silences = [(person, *one) for person, own in due.items() for one in _silences(own, bool(outage_until))]
        asked = {person: _on_their_weekdays(own, answers[person]) for person, own in due.items()}
        falls = sorted([*self._runs(asked, ANSWERING, "low"), *silences], key=lambda fall: fall[1].index[-1])
        raised = set()
        for person, run, baseline in falls:
            # No second alert is raised until the person has answered again.
            if (answered := (person, due[person][: run.index[-1]].sum())) not in raised:
                raised.add(answered)
                self._alerts.append(
                    (person, run.index[-1], "fewer_answers", "", run.index[0], baseline, run.mean(), len(run))
                )

    def screening_rows(self, model: "ScreenModel", rows: pd.DataFrame) -> pd.DataFrame:
        """Probabilities on successive days share most of their recordings, so only those half a window apart count."""
        step_days = max(1, model.settings.days // 2)
        return rows[((rows["date"] - EPOCH).dt.days % step_days == 0) & (rows["date"] <= self.last_date + DAY)]

    def screening(self, model: "ScreenModel", rows: pd.DataFrame) -> None:
        """`rows` are the model's predictions for the days after those that were recorded."""
        rows = self.screening_rows(model, rows)
        label, probability = model.outcome.label, rows["probability"].clip(0.001, 0.999)
        rows = rows.assign(date=rows["date"] - DAY, log_odds=np.log(probability / (1 - probability)))
        log_odds = _by_person(rows, "log_odds")
        self._name_unwatched(log_odds, "rising_probability", label, TooFewValues("probabilities"))
        for person, run, baseline in self._runs(log_odds, probability_detector(model.log_odds_sd), "high"):
            usual, latest = 1 / (1 + np.exp([-baseline, -run.iloc[-1]]))
            first, last = run.index[[0, -1]]
            self._alerts.append((person, last, "rising_probability", label, first, usual, latest, len(run)))

    def devices(self, until: pd.Timestamp) -> None:
        features, silent_days = self.features, self.features.study.settings.alerts.silent_days
        # A device that lies on a table still sends samples, so a day counts only if something in it was usable.
        days, sensed = features.days, set(features.catalogue.channels) - {"worn", "asleep"}
        by_sensor = (days.filter([summary_name(channel, "coverage") for channel in sensed]) > 0).any(axis=1)
        # A diary goes on when the device has stopped, so sleep alone counts only for those who send nothing else.
        sleep_alone = days.reindex(columns=[summary_name("asleep", "coverage")]).iloc[:, 0] > 0
        sleepers = days.loc[sleep_alone, "person"].unique()
        with_device = [person for person in sleepers if set(features.person(person).raw_channels) - {"asleep", "worn"}]
        otherwise = (days["coverage"] > 0).mask(sleep_alone, ~days["person"].isin(with_device))
        usable = days.loc[by_sensor | otherwise, ["person", "date"]]
        heard = usable[usable["date"] <= until].sort_values("date")
        following = heard.groupby("person")["date"].shift(-1).fillna(until + DAY)
        for person, date in heard[following - heard["date"] > silent_days * DAY].itertuples(index=False):
            self._silent(person, date + DAY, date + silent_days * DAY)

        last_heard = heard.groupby("person")["date"].max()
        for person in last_heard.index[last_heard + (silent_days + RECENT_DAYS) * DAY <= self.last_date]:
            self._unwatched.append((person, "silent_device", "", LongSilent()))
        began = pd.concat([features.days[["person", "date"]], self._reports()[["person", "date"]]])
        first_dates = began.groupby("person")["date"].min()
        for person in features.study.people.index.difference(usable["person"].unique()):
            since = first_dates.get(person, until - (silent_days - 1) * DAY)
            if person not in features.study.recordings:
                self._unwatched.append((person, "silent_device", "", NoRecordings()))
            elif since + (silent_days - 1) * DAY <= until:
                # Nobody knows when this device should have started, so the alert stands until data come.
                self._silent(person, since, until)

    def _silent(self, person: str, since: pd.Timestamp, date: pd.Timestamp) -> None:
        self._alerts.append((person, date, "silent_device", "", since, np.nan, np.nan, (date - since).days + 1))

    def _reports(self) -> pd.DataFrame:
        if (reports := self.features.study.reports) is None:
            return self.alerts[["person", "date"]][:0]
        return reports[reports["date"] <= self.last_date]

    def _runs(
        self, series: Mapping[str, pd.Series], detector: WorseningDetector, bad: Direction
    ) -> Iterator[tuple[str, pd.Series, float]]:
        """For each alarm: the person, the values that led to it, and their level before."""
        people, rate = list(series), self.features.study.settings.alerts.false_alarms_per_year
        values, days = _values_and_days(series)
        for alarm in detector.detect(values, bad, rate, days):
            person = people[alarm.person]
            yield person, series[person].iloc[alarm.since : alarm.answer + 1], alarm.baseline

    def _name_unwatched(self, series: Mapping[str, pd.Series], kind: str, label: str, too_few: TooFewValues) -> None:
        last_day = (self.last_date - EPOCH).days
        for person in self.features.study.people.index:
            if len(series.get(person, ())) < FEWEST_ANSWERS:
                self._unwatched.append((person, kind, label, too_few))
                continue
            days = days_since_1970(series[person].index)
            silent_days = last_day - days[-1]
            if silent_days > RECENT_DAYS and silent_days > 3 * np.median(np.diff(days)):
                self._unwatched.append((person, kind, label, replace(too_few, lately=True)))


def _answered_when_due(answers: pd.Series, until: pd.Timestamp) -> pd.Series:
    """For each stretch of the person's usual gap between answers that is over, by its last day."""
    days = days_since_1970(answers.index)
    gap = int(median_low(np.diff(days[:FIRST_ANSWERS]))) if len(days) > 1 else 1
    # A stretch has the day that is due in its middle, so that an answer may come a little early or late.
    ends = np.arange(days[0] + gap // 2, (until - EPOCH).days + 1, gap)
    answered = np.bincount(np.searchsorted(ends, days), minlength=len(ends))[: len(ends)] > 0
    return pd.Series(answered, ends.astype("datetime64[D]").astype("datetime64[ns]"), dtype=float)


def _on_their_weekdays(due: pd.Series, answers: pd.Series) -> pd.Series:
    """Without the stretches that hold no weekday on which the person had answered by then.

    Stretches of two days do not fit a week, so Monday, Wednesday and Friday would leave one empty every other weekend.
    Single days do fit, and the detector learns each weekday's habit itself.
    """
    ends, days = days_since_1970(due.index), days_since_1970(answers.index)
    ends, days = ends - days[0], days - days[0]
    if len(ends) < 2 or (gap := ends[1] - ends[0]) == 1:
        return due
    first_answered = np.full(7, np.inf)
    np.minimum.at(first_answered, days % 7, days)
    weekdays = (ends[:, None] - np.arange(gap)) % 7
    return due[(first_answered[weekdays].min(axis=1) <= ends) | (ends < SCHEDULE_DAYS)]


def _silences(due: pd.Series, is_outage: bool) -> Iterator[tuple[pd.Series, float]]:
    """Runs of missed answers that far outlast the person's earlier gaps, each with the share answered before it.

    For someone who often misses answers, or never answers at weekends, one more missed day is no surprise to the
    detector, so it may never notice that they have stopped.
    """
    given = np.flatnonzero(due)
    waits = np.diff(given, append=len(due))
    fewest = np.ceil(RECENT_DAYS / np.diff(days_since_1970(due.index))[-1]) if len(due) > 1 else 1
    if not is_outage and waits.max(initial=0) <= fewest:
        return
    limits = np.ceil(SILENCE_GAPS * pd.Series(waits).expanding().quantile(LONG_GAP_QUANTILE).shift()).to_numpy()
    limits = np.maximum(limits, fewest)
    if is_outage and waits[-1] > 1:
        limits[-1] = np.fmin(limits[-1], waits[-1] - 1)
    for last, limit in zip(given[waits > limits], limits[waits > limits].astype(int), strict=True):
        yield due.iloc[last + 1 : last + 1 + limit], float(due.iloc[: last + 1].mean())


def _values_and_days(series: Mapping[str, pd.Series]) -> tuple[list[Floats], list[Floats]]:
    values = [own.to_numpy(float) for own in series.values()]
    return values, [days_since_1970(own.index).astype(float) for own in series.values()]


def _by_person(rows: pd.DataFrame, column: str) -> dict[str, pd.Series]:
    given = rows.dropna(subset=column).set_index("date").sort_index(kind="stable")
    return dict(iter(given.groupby("person")[column]))
