"""The errors of several variants of one task, and how they differ."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from diurna.evaluation.differences import analysis_of_variance, paired_differences
from diurna.evaluation.intervals import mean_over_people
from diurna.evaluation.regression import losses
from diurna.tasks.result_base import Parts, Result, with_rows
from diurna.tasks.results import StudyResults


def person_errors(results: StudyResults, task: str) -> pd.DataFrame:
    """Each held-out `person`'s mean `error` and number of `rows`, by `outcome` and `condition`.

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
            )
            for split, table in splits.items()
            for label, own in table.groupby("label", sort=False)
        )
    elif task == "affect" and results.affect:
        parts = []
        for (name, norm), own in results.affect.tables["heldout_by_norm"].groupby(["task", "norm"], sort=False):
            error = results.affect.errors(str(name), own)
            error = balanced(error, own) if results.affect.metrics[str(name)]["labels"] else error
            parts.append(own.assign(outcome=name, condition=norm, error=error))
        rows = pd.concat(parts).sort_values("outcome", kind="stable")
    else:
        assert results.screen is not None
        rows = pd.concat(
            own.assign(error=balanced(own["observed"].astype(float) != own["predicted"].astype(float), own))
            for own in (outcome.heldout for outcome in results.screen.outcomes.values())
        )
        rows = rows.assign(outcome=rows["label"] if results.screen.others else "screen", condition="by_person")
    return _by_person(rows)


def balanced(wrong: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Each mistake, weighted so that every `observed` class counts alike in the mean over people.

    By the plain share of mistakes, always giving the commonest class would beat a model that finds the rare one.
    """
    weights = 1 / rows.groupby("person")["person"].transform("size")
    class_shares = weights.groupby(rows["observed"]).transform("sum") / weights.sum()
    return wrong / (class_shares * rows["observed"].nunique())


def reconstruction_errors(heldout: pd.DataFrame) -> pd.DataFrame:
    """As `person_errors`, for rebuilt days. The outcome names the unit, so that no test mixes two scales."""
    return _by_person(heldout.assign(outcome=heldout["channel"] + " (" + heldout["unit"] + ")", condition="forward"))


def _by_person(rows: pd.DataFrame) -> pd.DataFrame:
    by_person = rows.groupby(["outcome", "condition", "person"], sort=False)["error"]
    return by_person.agg(error="mean", rows="count").reset_index().dropna()


@dataclass(repr=False)
class Comparison(Result):
    """An arm is a variant under one condition. Every person counts once, whatever their number of rows.

    - `errors`: `person_errors` of every `variant`.
    - `scores`: each arm's mean error with its 95% interval, and `row_error`, in which every row counts once.
    - `differences`: pairs of variants under one condition, and pairs of conditions `within` one variant.
    - `anova`: the same sets of arms, each tested as a whole.
    - `reconstruction`: the errors of any day encoders that were fitted.
    - `failures`: why a variant could not run.
    """

    kind = "comparison"

    title: str
    errors: pd.DataFrame
    scores: pd.DataFrame
    differences: pd.DataFrame
    anova: pd.DataFrame
    reconstruction: pd.DataFrame
    failures: dict[str, str]

    @classmethod
    def of(
        cls, title: str, errors: pd.DataFrame, reconstruction: pd.DataFrame, failures: dict[str, str], seed: int
    ) -> Self:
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
        return cls(title, errors, score_table, pd.DataFrame(differences), pd.DataFrame(anova), reconstruction, failures)

    def _parts(self) -> Parts:
        return with_rows(vars(self) | {"failures": pd.DataFrame(self.failures.items(), columns=["variant", "reason"])})
