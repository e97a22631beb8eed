"""From cases to the LSTM's sequences and back: cutting, undersampling and splitting by person."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from diurna.core.arrays import Bools, Floats, Ints
from diurna.models.histories import day_sequences
from diurna.settings.screen import LstmSettings, Span

if TYPE_CHECKING:
    from diurna.models.hourly_lstm import HourlyLSTM

SLIDING_STEPS = 24
VALIDATION_SHARE = 0.2


def new_lstm(settings: LstmSettings, seed: int) -> "HourlyLSTM":
    from diurna.models.hourly_lstm import HourlyLSTM

    return HourlyLSTM(**settings.model_dump(exclude={"span"}), seed=seed)


def cut_sequences(hourly: Floats, scaling: Floats, span: Span) -> tuple[Floats, Ints]:
    """(sequence, step, series), and the case that each sequence is cut from."""
    days, recorded = day_sequences(hourly, scaling)
    if span == "day":
        return days[recorded], np.nonzero(recorded)[0]
    cases = np.flatnonzero(recorded.any(axis=1))
    whole = days[cases].reshape(len(cases), days.shape[1] * days.shape[2], days.shape[3])
    if span == "whole":
        return whole, cases
    # A history of one day is too short for the paper's window, and gets half its length.
    steps = SLIDING_STEPS if whole.shape[1] > SLIDING_STEPS else whole.shape[1] // 2
    windows = sliding_window_view(whole, steps, axis=1).swapaxes(2, 3)
    return windows.reshape(-1, steps, whole.shape[2]).copy(), np.repeat(cases, windows.shape[1])


def undersample(y: Ints, rng: np.random.Generator) -> Ints:
    """All rows of the smaller class, and as many of the larger. With one class, all rows."""
    classes = [rng.permutation(np.flatnonzero(y == label)) for label in np.unique(y)]
    return np.sort(np.concatenate([rows[: min(map(len, classes))] for rows in classes]))


def set_people_aside(y: Ints, people: Ints, share: float, rng: np.random.Generator) -> Bools:
    """The rows of about `share` of the people who are ever cases, and of the others. One of each always stays."""
    cases = np.unique(people[y == 1])
    groups = [rng.permutation(group) for group in (cases, np.setdiff1d(people, cases))]
    aside = [group[: min(max(1, round(share * len(group))), len(group) - 1)] for group in groups]
    return np.isin(people, np.concatenate(aside))


def fit_lstm(hourly: Floats, scaling: Floats, y: Ints, people: Ints, settings: LstmSettings, seed: int) -> "HourlyLSTM":
    """Train on balanced cases, and let a fifth of their people choose the epoch."""
    rng = np.random.default_rng(seed)
    recorded = np.flatnonzero(~np.isnan(hourly).all(axis=(1, 2, 3)))
    rows = recorded[undersample(y[recorded], rng)]
    sequences, case = cut_sequences(hourly[rows], scaling, settings.span)
    labels, aside = y[rows][case], set_people_aside(y[rows], people[rows], VALIDATION_SHARE, rng)[case]
    validation = aside if aside.any() else ~aside
    return new_lstm(settings, seed).fit(sequences[~aside], labels[~aside], (sequences[validation], labels[validation]))


def lstm_scores(lstm: "HourlyLSTM", hourly: Floats, scaling: Floats, span: Span) -> Floats:
    """The mean logit of each case's sequences, or 0 if it has none."""
    sequences, case = cut_sequences(hourly, scaling, span)
    totals = np.bincount(case, lstm.decision_function(sequences), len(hourly))
    return np.asarray(totals / np.maximum(np.bincount(case, minlength=len(hourly)), 1))
