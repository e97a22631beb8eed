"""The errors of several variants of one task, and how they differ."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Self

import pandas as pd

from diurna.core.channels import describe_channel
from diurna.core.errors import DiurnaError
from diurna.core.tables import stack
from diurna.evaluation.differences import analysis_of_variance, paired_differences
from diurna.evaluation.intervals import mean_over_people
from diurna.evaluation.regression import losses
from diurna.figures.captions import MEASURES
from diurna.tasks.result_base import Parts, Plots, Result, with_rows
from diurna.tasks.results import StudyResults

if TYPE_CHECKING:
    from diurna.features.learned.encoder import DayEncoder
    from diurna.figures.canvas import Chart
    from diurna.tasks.screen.result import ScreenResult

BALANCED = "balanced error rate"
MOST_NOTEBOOK_PLOTS = 6


def variant_tables(results: StudyResults, task: str) -> dict[str, pd.DataFrame]:
    """One variant's part of the tables of a `Comparison`."""
    tables = {"errors": person_errors(results, task)}
    if task == "forecast" and (forecast := results.forecast):
        gains = {label: forecast.gains(label) for label in forecast.metrics}
        tables |= encoder_tables(list(forecast.encoders.values()))
        tables |= {name: getattr(forecast.explanations, name) for name in ("lstm_loss", "profile_silhouettes")}
    elif task == "affect" and results.affect:
        gains = {name: results.affect.gains(name) for name in results.affect.metrics}
    else:
        assert results.screen is not None
        outcomes = results.screen.outcomes if results.screen.others else {"screen": results.screen}
        gains = {name: own.gains() for name, own in outcomes.items()}
        repeated = {name: own for name, own in outcomes.items() if "paper_protocol" in own.metrics}
        tables["paper_protocol"] = stack({name: _paper_protocol(own) for name, own in repeated.items()}, "outcome")
        tables["paper_curves"] = stack({name: own.tables["paper_curves"] for name, own in repeated.items()}, "outcome")
    tables["baselines"] = pd.DataFrame(
        [
            (name, one.baseline, one.value, one.low, one.high, one.outcome)
            for name in gains
            for one in gains[name].values()
        ],
        columns=["outcome", "baseline", "gain", "low", "high", "verdict"],
    )
    return tables


def encoder_tables(encoders: "list[DayEncoder]") -> dict[str, pd.DataFrame]:
    if not encoders:
        return {}
    return {
        "reconstruction": pd.concat(encoder.reconstruction for encoder in encoders),
        "encoder_loss": stack({encoder.kind: encoder.loss_by_epoch for encoder in encoders}, "kind"),
    }


def _paper_protocol(result: "ScreenResult") -> pd.DataFrame:
    """Each model's accuracies on the paper's splits, beside the balanced accuracy on held-out people."""
    return pd.DataFrame(
        {"model": model, "repeats": result.model.settings.repeats}
        | {
            name + end: own[statistic]
            for name, own in figures.items()
            for end, statistic in (("", "mean"), ("_sd", "sd"))
        }
        | {"heldout": result.metrics["balanced_accuracy"]["value"]}
        for model, figures in result.metrics["paper_protocol"].items()
    )


def person_errors(results: StudyResults, task: str) -> pd.DataFrame:
    """Each held-out `person`'s mean `error` and number of `rows`, by `outcome` and `condition`, with its `measure`.

    The error is absolute for a number, and the Brier score for a yes/no rating. For a class it is the balanced
    error rate, in which a refusal counts as wrong.
    A condition is a split of the forecast or a norm of the affect task.
    """
    if task == "forecast" and results.forecast:
        splits = {"forward": results.forecast.heldout, **results.forecast.other_splits}
        ratings = results.features.study.ratings
        rows = pd.concat(
            own.assign(
                outcome=label,
                condition=split,
                error=losses(own["observed"], own[results.forecast.noun], bool(ratings[str(label)].yes_no)),
                measure=MEASURES["brier" if ratings[str(label)].yes_no else "mae"],
            )
            for split, table in splits.items()
            for label, own in table.groupby("label", sort=False)
        )
    elif task == "affect" and results.affect:
        parts = []
        for (name, norm), own in results.affect.tables["heldout_by_norm"].groupby(["task", "norm"], sort=False):
            error = results.affect.errors(str(name), own)
            has_classes = results.affect.metrics[str(name)]["labels"]
            error, measure = (balanced(error, own), BALANCED) if has_classes else (error, MEASURES["mae"])
            parts.append(own.assign(outcome=name, condition=norm, error=error, measure=measure))
        rows = pd.concat(parts).sort_values("outcome", kind="stable")
    else:
        assert results.screen is not None
        rows = pd.concat(
            own.assign(error=balanced(own["observed"].astype(float) != own["predicted"].astype(float), own))
            for own in (outcome.heldout for outcome in results.screen.outcomes.values())
        )
        outcome = rows["label"] if results.screen.others else "screen"
        rows = rows.assign(outcome=outcome, condition="by_person", measure=BALANCED)
    return _by_person(rows)


def balanced(wrong: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Each mistake, weighted so that every `observed` class counts alike in the mean over people.

    By the plain share of mistakes, always giving the commonest class would beat a model that finds the rare one.
    """
    weights = 1 / rows.groupby("person")["person"].transform("size")
    class_shares = weights.groupby(rows["observed"]).transform("sum") / weights.sum()
    return wrong / (class_shares * rows["observed"].nunique())


def rebuilt_unit(channel: str, scale_daily: bool) -> str:
    return "0-1 scale" if scale_daily else describe_channel(channel).unit or "own scale"


def rebuilt_outcome(channel: str, unit: str) -> str:
    """It names the unit, so that no test mixes two scales."""
    return f"{channel} ({unit})"


def reconstruction_errors(heldout: pd.DataFrame) -> pd.DataFrame:
    """As `person_errors`, for rebuilt days."""
    outcome = list(map(rebuilt_outcome, heldout["channel"], heldout["unit"]))
    return _by_person(heldout.assign(outcome=outcome, condition="forward", measure="mean squared error"))


def _by_person(rows: pd.DataFrame) -> pd.DataFrame:
    by_person = rows.groupby(["outcome", "condition", "person"], sort=False)
    table = by_person.agg(error=("error", "mean"), rows=("error", "count"), measure=("measure", "first"))
    return table.reset_index().dropna()


@dataclass(repr=False, eq=False)
class Comparison(Result):
    """An arm is a variant under one condition. Every person counts once, whatever their number of rows.

    - `errors`: `person_errors` of every `variant`.
    - `scores`: each arm's mean error with its 95% interval, and `row_error`, in which every row counts once.
    - `differences`: pairs of variants under one condition, and pairs of conditions `within` one variant.
    - `anova`: the same sets of arms, each tested as a whole.
    - `baselines`: each variant's `gain` over the baselines that `run` gives its verdicts on.
    - `reconstruction`, `encoder_loss`: the errors of any day encoders, in the end and after each epoch.
    - `lstm_loss`, `profile_silhouettes`: as in a forecast's explanations.
    - `paper_protocol`, `paper_curves`: a screening's accuracies on Li et al.'s splits, and their course by epoch.
    - `failures`: why a variant could not run.
    """

    kind = "comparison"

    title: str
    errors: pd.DataFrame
    scores: pd.DataFrame
    differences: pd.DataFrame
    anova: pd.DataFrame
    failures: dict[str, str]
    baselines: pd.DataFrame = field(default_factory=pd.DataFrame)
    reconstruction: pd.DataFrame = field(default_factory=pd.DataFrame)
    encoder_loss: pd.DataFrame = field(default_factory=pd.DataFrame)
    lstm_loss: pd.DataFrame = field(default_factory=pd.DataFrame)
    profile_silhouettes: pd.DataFrame = field(default_factory=pd.DataFrame)
    paper_protocol: pd.DataFrame = field(default_factory=pd.DataFrame)
    paper_curves: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def of(cls, title: str, failures: dict[str, str], seed: int, errors: pd.DataFrame, **tables: pd.DataFrame) -> Self:
        arm, scores = ["outcome", "variant", "condition"], []
        for key, own in errors.groupby(arm, sort=False):
            estimate = mean_over_people(own["error"], own["person"], seed)
            row_error = (own["error"] * own["rows"]).sum() / own["rows"].sum()
            scores.append((*key, len(own), own["rows"].sum(), estimate.value, estimate.low, estimate.high, row_error))
        differences, anova = [], []
        for varied, fixed in (("variant", "condition"), ("condition", "variant")):
            for (outcome, within), own in errors.groupby(["outcome", fixed], sort=False):
                table = own.pivot(index="person", columns=varied, values="error")[own[varied].unique()]
                if table.shape[1] > 1:
                    place = {"outcome": outcome, "varied": varied, "within": within}
                    differences += [place | pair for pair in paired_differences(table, seed).to_dict("records")]
                    anova.append(place | analysis_of_variance(table))
        score_table = pd.DataFrame(scores, columns=[*arm, "people", "rows", "error", "low", "high", "row_error"])
        score_table["measure"] = score_table["outcome"].map(errors.groupby("outcome")["measure"].first())
        return cls(title, errors, score_table, pd.DataFrame(differences), pd.DataFrame(anova), failures, **tables)

    def scores_of(self, outcome: str | None = None, condition: str | None = None) -> pd.DataFrame:
        """The variants' scores for one outcome and condition, by default the first of each."""
        rows = self.scores
        for column, value in (("outcome", outcome), ("condition", condition)):
            if value is not None and value not in (found := list(rows[column].unique())):
                raise DiurnaError(f"The comparison has no {column} {value!r}. Choose from: {found}.")
            rows = rows[rows[column] == (rows[column].iloc[0] if value is None else value)]
        return rows

    def tests_of(self, outcome: str, varied: str, within: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows of `differences` and of `anova` for one set of arms. Both are empty if it has one arm alone."""
        pairs, whole = (
            table[(table["outcome"] == outcome) & (table["varied"] == varied) & (table["within"] == within)]
            if len(table)
            else table
            for table in (self.differences, self.anova)
        )
        return pairs, whole

    def by_person(self, outcome: str, condition: str) -> pd.DataFrame:
        """A row for each person and a column for each variant, with NaN where it did not score them."""
        rows = self.errors[(self.errors["outcome"] == outcome) & (self.errors["condition"] == condition)]
        return rows.pivot(index="person", columns="variant", values="error")[rows["variant"].unique()]

    def plot_scores(self, outcome: str | None = None, condition: str | None = None) -> "Chart":
        """Each variant's error, and its difference from the first variant's in the same people."""
        from diurna.figures.comparison import plot_scores

        scores = self.scores_of(outcome, condition)
        return plot_scores(scores, self.tests_of(scores["outcome"].iloc[0], "variant", scores["condition"].iloc[0])[0])

    def _notebook_plots(self) -> Plots:
        return [partial(self.plot_scores, outcome) for outcome in self.scores["outcome"].unique()[:MOST_NOTEBOOK_PLOTS]]

    def _parts(self) -> Parts:
        return with_rows(vars(self) | {"failures": pd.DataFrame(self.failures.items(), columns=["variant", "reason"])})
