"""A whole simulated study, put together from parts."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.storage import user_path
from diurna.core.tables import write_csv

Part = Literal["ratings", "wrist", "segments", "cohort"]

TIMEZONE = "America/Chicago"
# Two months from here take in a change of the clocks.
FIRST_DATE = "2024-02-05"
BIG_FIVE = ("openness", "conscientiousness", "extraversion", "agreeableness", "neuroticism")


def simulate_study(
    folder: str | Path,
    parts: Sequence[Part] = ("ratings", "segments", "cohort"),
    *,
    people: int = 40,
    days: int = 60,
    effect: float = 1.0,
    seed: int = 0,
    first_date: str = FIRST_DATE,
) -> dict[str, Any]:
    """Write a simulated study whose true effects are known.

    Parameters
    ----------
    folder : str or Path
        A new or empty folder.
    parts : sequence of str
        Any of "ratings" (daily ratings, with channels by the minute), "wrist" (ratings with raw wrist signals instead),
        "segments" (a laboratory session) and "cohort" (heartbeats and PHQ-9 scores).
    people, days : int
        The size of the study. As in a real one, some days lack answers or recordings.
    effect : float
        Scales how much the sensors say about the labels. At 0 they say nothing.
    seed : int
        The same seed gives the same study.
    first_date : str
        The study's first day.

    Returns
    -------
    dict
        The true effects in each part.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> list(diurna.simulate_study(tempfile.mkdtemp(), ["ratings"], people=2, days=3))
    ['ratings']
    """
    folder = user_path(folder)
    if unknown := [part for part in parts if part not in get_args(Part)]:
        raise DiurnaError(f"{unknown[0]!r} is no part of a simulated study. Give a list from {list(get_args(Part))}.")
    if {"ratings", "wrist"} <= set(parts):
        raise DiurnaError("The parts 'ratings' and 'wrist' both write reports.csv. Choose one.")
    if folder.exists() and any(folder.iterdir()):
        raise DiurnaError(f"{folder} is not empty. Give the simulated study a new folder.")
    rng = np.random.default_rng(seed)
    profiles = pd.DataFrame(
        {"gender": rng.choice(["female", "male"], people), "age": rng.integers(18, 40, people)}
        | {trait: rng.normal(30, 6, people).round() for trait in BIG_FIVE},
        index=pd.Index([f"p{number:0{len(str(people))}}" for number in range(1, people + 1)], name="person"),
    )
    for person in profiles.index:
        (folder / "recordings" / person).mkdir(parents=True)
    write_csv(profiles.reset_index(), folder / "people.csv")
    (folder / "study.toml").write_text(f'timezone = "{TIMEZONE}"\nsimulated = true\n', encoding="utf-8")

    dates = pd.date_range(first_date, periods=days, unit="ns")
    truth: dict[str, Any] = {}
    for part in parts:
        add = getattr(import_module(f"diurna.study.simulation.{part}"), f"add_{part}")
        # Each part has its own stream, so that none repeats another's random numbers.
        part_seed = int(np.random.default_rng([seed, *part.encode()]).integers(2**31))
        truth[part] = add(folder, profiles, dates, TIMEZONE, effect, part_seed)
    return truth
