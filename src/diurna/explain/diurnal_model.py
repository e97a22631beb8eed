"""Li et al.'s logistic model of being a case on a day's morning, afternoon and evening means (table 6).

The paper treats days as independent. Here the errors are clustered by person, with Mancl and DeRouen's correction for
few clusters, and backward selection uses those errors.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import expit, fdtrc, stdtr, stdtrit

from diurna.core.arrays import Floats, Ints, impute_hours, known_mean
from diurna.explain.diurnal import ALPHA, MIN_GROUP_PEOPLE, period_masks
from diurna.models.regression import logistic
from diurna.models.scaling import Scaler

# A normal prior of SD 10 on standardised terms. It keeps the estimates finite when a term separates the groups.
PRIOR_PRECISION = 0.01
ESTIMATES = ["estimate", "se", "low", "high", "p"]


@dataclass(frozen=True, eq=False)
class DiurnalModel:
    """`terms` are the coefficients that were kept, and `selection` each term's test when it left or at the end, and
    `p_alone`, its test in a model of its own. Selection makes the first too small, so a term is `found` only if both
    survive a correction for the number of terms tried. For each kept interaction there are the `marginal_means` of its
    four cells, in logits, and the `contrasts` of low less high."""

    terms: pd.DataFrame
    selection: pd.DataFrame
    marginal_means: pd.DataFrame
    contrasts: pd.DataFrame


@dataclass(frozen=True, eq=False)
class ClusteredFit:
    coefficients: pd.Series
    covariance: pd.DataFrame
    people: int

    def estimate(self, weights: pd.Series) -> list[float]:
        """`ESTIMATES` for a weighted sum of the coefficients."""
        weights = weights.reindex(self.coefficients.index, fill_value=0)
        value, error = weights @ self.coefficients, max(np.sqrt(max(weights @ self.covariance @ weights, 0)), 1e-12)
        half = stdtrit(self.people - 1, 0.975) * error
        return [value, error, value - half, value + half, 2 * stdtr(self.people - 1, -abs(value) / error)]

    def p_value(self, columns: list[str]) -> float:
        """The Wald test that these coefficients are all zero."""
        at = self.coefficients.index.get_indexer(columns)
        values, covariance = self.coefficients.to_numpy()[at], self.covariance.to_numpy()[np.ix_(at, at)]
        return float(fdtrc(len(at), self.people - 1, abs(values @ np.linalg.pinv(covariance) @ values) / len(at)))


def diurnal_model(
    series: Mapping[str, Floats], hours: Sequence[int], observed: Ints, people: ArrayLike, covariates: pd.DataFrame
) -> DiurnalModel | None:
    """Each of `series` is (day, hour). Days that lack one are left out; with too few people there is no model."""
    periods = period_masks(hours)
    means = pd.DataFrame(
        {
            f"{period} {name}": known_mean(impute_hours(values)[:, inside])
            for name, values in series.items()
            for period, inside in periods.items()
        }
    )
    rows = means.notna().all(axis=1).to_numpy()
    y, person = observed[rows], pd.factorize(np.asarray(people)[rows])[0]
    if min(len(np.unique(person[y == label])) for label in (0, 1)) < MIN_GROUP_PEOPLE:
        return None
    design = pd.concat([means, covariates.fillna(covariates.mean())], axis=1)[rows].astype(float)
    terms = {name: [name] for name in design}
    pairs = {}
    for name, (one, other) in product(series, combinations(periods, 2)):
        first, second = pair = [f"{period} {name}" for period in (one, other)]
        lows = [f"{mean} low" for mean in pair]
        design[lows] = (design[pair] <= design[pair].median()).to_numpy(float)
        term = f"{first} : {second}"
        design[term] = design[lows].prod(axis=1)
        terms[term], pairs[term] = [*lows, term], pair
    varying = design.std() > 1e-9
    terms = {term: columns for term, columns in terms.items() if varying[columns].all()}

    fit, selection = _select_backward(design, y, person, terms)
    centre = design.mean().reindex(fit.coefficients.index, fill_value=1)
    cells, contrasts = [], []
    for term in selection.loc[selection["kept"], "term"]:
        if term in pairs:
            first, second = pairs[term]
            for given in ("low", "high"):
                at = {level: _cell(centre, pairs, {first: level, second: given}) for level in ("low", "high")}
                cells += [[first, level, second, given, *fit.estimate(point)[:4]] for level, point in at.items()]
                contrasts.append([first, second, given, *fit.estimate(at["low"] - at["high"])])
    coefficients = [[name, *fit.estimate(pd.Series({name: 1.0}))] for name in fit.coefficients.index]
    return DiurnalModel(
        pd.DataFrame(coefficients, columns=["term", *ESTIMATES]),
        selection,
        pd.DataFrame(cells, columns=["variable", "level", "given", "given_level", *ESTIMATES[:4]]),
        pd.DataFrame(contrasts, columns=["variable", "given", "given_level", *ESTIMATES]),
    )


def clustered_logit(design: pd.DataFrame, y: Ints, person: Ints) -> ClusteredFit:
    """A logistic regression, with an intercept, whose errors allow for each person's rows being alike."""
    values = design.to_numpy()
    scaler = Scaler.fit(values)
    X = np.column_stack([np.ones(len(y)), scaler.standardise(values)])
    coefficients = logistic(X, y.astype(int), np.full(X.shape[1], PRIOR_PRECISION)) @ [-1, 1]
    probability = expit(X @ coefficients)
    of_person = sparse.csr_array((np.ones(len(y)), (person, np.arange(len(y)))))
    weighted = X * (probability * (1 - probability))[:, None]
    information = np.stack([of_person @ (weighted * column[:, None]) for column in X.T], axis=1)
    without = information.sum(axis=0) + PRIOR_PRECISION * np.eye(X.shape[1]) - information
    # How far the estimates would move if each person were left out.
    moves = np.linalg.solve(without, (of_person @ (X * (y - probability)[:, None]))[:, :, None])[:, :, 0]
    to_units = np.diag(np.append(1, 1 / scaler.sd))
    to_units[0, 1:] = -scaler.mean / scaler.sd
    names, moves = ["intercept", *design.columns], moves @ to_units.T
    return ClusteredFit(
        pd.Series(to_units @ coefficients, names), pd.DataFrame(moves.T @ moves, names, names), len(moves)
    )


def _select_backward(
    design: pd.DataFrame, y: Ints, person: Ints, terms: dict[str, list[str]]
) -> tuple[ClusteredFit, pd.DataFrame]:
    """Drop the least significant term until all are significant. A term's test is on the columns that only it needs."""
    kept, steps = dict(terms), []
    while True:
        columns = [column for needed in kept.values() for column in needed]
        fit = clustered_logit(design[list(dict.fromkeys(columns))], y, person)
        p = {term: fit.p_value([name for name in needed if columns.count(name) == 1]) for term, needed in kept.items()}
        worst = max(p, key=p.__getitem__, default=None)
        if worst is None or p[worst] < ALPHA:
            steps += [[term, value, True] for term, value in p.items()]
            break
        steps.append([worst, p[worst], False])
        del kept[worst]
    table = pd.DataFrame(steps, columns=["term", "p", "kept"]).astype({"p": float, "kept": bool})
    alone = {term: clustered_logit(design[needed], y, person).p_value(needed[-1:]) for term, needed in kept.items()}
    table["p_alone"] = table["term"].map(alone).astype(float)
    return fit, table.assign(found=np.maximum(table["p"], table["p_alone"]) * len(terms) < ALPHA)


def _cell(centre: pd.Series, pairs: Mapping[str, list[str]], levels: Mapping[str, str]) -> pd.Series:
    """The columns' values with two splits fixed. Other splits are half low, and measured terms are at their mean."""
    point = centre.copy()
    for term, pair in pairs.items():
        low = [{"low": 1.0, "high": 0.0, None: 0.5}[levels.get(mean)] for mean in pair]
        point.update(pd.Series({f"{pair[0]} low": low[0], f"{pair[1]} low": low[1], term: low[0] * low[1]}))
    return point
