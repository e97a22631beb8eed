"""Ridge regression on summaries of each input. They are means over the days with data, so none counts those days."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

from diurna.core.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    fill_missing,
    impute_hours,
    known_mean,
    known_sd,
    matmul,
    namespace,
    ratio,
)
from diurna.models.contract.screen import FeatureWeight, ScreenComponent, Variant
from diurna.models.episode.ridge import RidgePath, RidgeTrials, adaptive_ridge_path, condensed, ridge_path
from diurna.models.histories import LIMIT_SD, Histories, block_means, for_each_day
from diurna.models.scaling import Scaler
from diurna.models.splits import RepeatedFolds

PROFILE_BLOCKS = 8
# Each is the mean of a stretch of the day, less the day's level.
PROFILE_PARTS = [f"part {block + 1} of {PROFILE_BLOCKS}" for block in range(PROFILE_BLOCKS)]
# Day-to-day change is estimated far less well than a mean, so it is penalised more.
CHANGE_SCALE = 0.5
MIN_RELIABILITY = 0.05
# No contrast of summaries is taken to have less than this share of their mean day-to-day variance.
NOISE_FLOOR = 0.1
# The days of this many cases are enough to tell how days differ.
MOST_CASES_FOR_NOISE = 300


@dataclass(eq=False)
class LinearComponent(ScreenComponent):
    """Tries a plain and an adaptive penalty, and fits to single days: of all inputs, and of each of their `families`.

    A summary is penalised more the less reliable it is, that is, the more of its spread is day-to-day noise.
    """

    exportable, needs_series, learns_totals = True, False, True

    families: Sequence[str] = field(default=(), repr=False)
    parts: Sequence[str] = field(default=(), repr=False)
    scaler_: Scaler = field(init=False, repr=False)

    def cross_validate(self, X: Histories, y: Floats, person: Ints, folds: RepeatedFolds) -> dict[str, Variant]:
        summaries = summarise(X)
        self.scaler_ = Scaler.fit(summaries, LIMIT_SD)
        trials = RidgeTrials(self.scaler_.transform(summaries), y, X.covariates, folds)
        inputs, statistics = summary_layout(X.n_series, X.n_measures)
        noise, days = _daily_noise(X[:: -(-len(X) // MOST_CASES_FOR_NOISE)], self.scaler_.sd)
        reliability = np.clip(1 - (noise**2).sum(axis=0) / days, MIN_RELIABILITY, 1)
        scales = reliability * np.where(np.array(statistics) == "change", CHANGE_SCALE, 1.0)
        variants = {"": trials.blend(scales), "adaptive": trials.blend(scales, adaptive_ridge_path)}
        groups = {name: members[inputs] for name, members in _groups(self.families, self.parts).items()}
        if noise.any():
            groups["single days"] = np.ones(len(inputs), dtype=bool)
        for name, used in groups.items():
            variants[name] = trials.blend(scales * used, _single_days_path(noise[:, used] * scales[used]))
        return variants

    def features(self, X: Histories) -> Array:
        return self.scaler_.transform(summarise(X))

    def input_shares(self, series: int, measures: int) -> Floats:
        sizes = np.bincount(summary_layout(series, measures)[0], np.abs(self.weights_)) + 1e-12
        return np.asarray(sizes / sizes.sum())

    def explain(self, series: int, measures: int) -> list[FeatureWeight]:
        return list(map(FeatureWeight, *summary_layout(series, measures), self.weights_))


def summarise(X: Histories) -> Array:
    """For each series its level, shape, spread within a day and change between days; for each measure the two that
    apply. `summary_layout` says which column is which."""
    xp, columns = namespace(X.hourly), []
    if X.n_series:
        profile = impute_hours(known_mean(X.hourly, 1))
        level = xp.mean(profile, axis=2)
        shape = matmul(profile, block_means(X.shape[3], PROFILE_BLOCKS)).mT - level[:, None, :]
        spread, change = known_mean(for_each_day(known_sd, X.hourly), 1), _change(for_each_day(known_mean, X.hourly))
        columns += [level, xp.reshape(shape, (len(X), -1)), spread, change]
    if X.n_measures:
        columns += [known_mean(X.daily, 1), _change(X.daily)]
    return xp.concat(columns, axis=1)


def summary_layout(series: int, measures: int) -> tuple[list[int], list[str]]:
    """For each column of `summarise`: the input that it describes (series first), and the statistic."""
    columns = [(at, name) for name in ("level", *PROFILE_PARTS, "spread", "change") for at in range(series)]
    columns += [(series + at, name) for name in ("level", "change") for at in range(measures)]
    return [at for at, _ in columns], [name for _, name in columns]


def _groups(families: Sequence[str], parts: Sequence[str]) -> dict[str, Bools]:
    """The inputs of each family, and of each part of one, such as "rhythm: whole day". No two groups are the same."""
    groups = {(True,) * len(families): ""}
    by_part = [f"{family}: {part}" if part else family for family, part in zip_longest(families, parts)]
    for names in (families, by_part):
        for name in dict.fromkeys(names):
            groups.setdefault(tuple(other == name for other in names), name)
    return {name: np.array(members) for members, name in groups.items() if name}


def _daily_noise(X: Histories, sd: Floats) -> tuple[Floats, Floats]:
    """Rows whose sums of products are the covariance of single days' summaries about their case's mean, in units of
    `sd`. And for each summary, the harmonic mean of the number of days that cases have."""
    cases, days = X.shape[:2]
    hourly, daily = (values.reshape(cases * days, 1, *values.shape[2:]) for values in (X.hourly, X.daily))
    by_day = summarise(Histories(hourly, daily, np.empty((cases * days, 0)))).reshape(cases, days, -1).astype(float)
    statistics = np.array(summary_layout(X.n_series, X.n_measures)[1])
    by_day[:, 1:, statistics == "change"] = np.abs(np.diff(by_day[:, :, statistics == "level"], axis=1))
    deviations = fill_missing((by_day - known_mean(by_day, 1)[:, None]) / sd).clip(-2 * LIMIT_SD, 2 * LIMIT_SD)
    counts = (~np.isnan(by_day)).sum(axis=1)
    freedom = np.maximum(np.maximum(counts - 1, 0).sum(axis=0), 1)
    deviations = deviations.reshape(cases * days, -1) / np.sqrt(freedom)
    usual_days = 1 / np.nan_to_num(known_mean(ratio(1, counts), 0), nan=1)
    return condensed(deviations) if deviations.any() else deviations[:1], usual_days


def _single_days_path(noise: Floats) -> RidgePath:
    """A fit to every day as a row of its own is one to the cases' means, with the days' `noise` as its penalty.

    It favours contrasts that hold from day to day, even where people differ little in them.
    """
    floor = NOISE_FLOOR * (noise**2).sum(axis=0).mean() or 1.0
    if len(noise) >= noise.shape[1]:
        whitening = np.linalg.cholesky(np.linalg.inv(noise.T @ noise + floor * np.eye(noise.shape[1])))
        return lambda X, y: whitening @ ridge_path(X @ whitening, y)
    # With fewer days than summaries, only the few directions in which days differ need shrinking.
    energies, mixes = np.linalg.eigh(noise @ noise.T)
    directions = mixes.T @ noise / np.sqrt(energies + floor + np.sqrt(floor * (energies + floor)))[:, None]

    def whiten(rows: Floats) -> Floats:
        return np.asarray((rows - rows @ directions.T @ directions) / np.sqrt(floor))

    return lambda X, y: whiten(ridge_path(whiten(X), y).mT).mT


def _change(by_day: Array) -> Array:
    """The mean absolute change from one day to the next, which unlike an SD is unbiased for few days."""
    if by_day.shape[1] == 1:
        return by_day[:, 0, :] * np.nan
    return known_mean(abs(by_day[:, 1:, :] - by_day[:, :-1, :]), 1)
