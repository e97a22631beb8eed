"""Which affect model the screening uses, and which of its outputs become which series."""

import re
from collections.abc import Collection, Iterable
from itertools import product
from typing import get_args

from diurna.core.errors import DiurnaError
from diurna.features.catalogue import Catalogue, hours
from diurna.features.norms import NormKind
from diurna.features.study import StudyFeatures
from diurna.settings import Settings
from diurna.settings.screen import Family
from diurna.study.study_file import home_folder
from diurna.tasks.affect.model import AffectModel, builtin_model

# The one place where the study's own labels are read for their meaning (docs/screen.md).
# These match whole words, so that "wesad" is not sad and "interest" is no rest.
SADNESS = re.compile(r"\bsad(ness|der|dest)?\b")
# A task counts as valence if its name or a label has one of these words. Any other counts as arousal.
VALENCE = re.compile(SADNESS.pattern + r"|\b(valence|joy(ful|ous)?|(un)?happ(y|iness)|amus(ed|ing|ement))\b")
RESTING = re.compile(r"\b(neutral|base(line)?|rest(ing|ed)?|calm(ness)?|relax\w*)\b|^(no|non|not|low|0|false)\b")
STATES = {"sadness": SADNESS, "neutral": re.compile(r"\bneutral\b")}


def choose_affect_model(features: StudyFeatures, settings: Settings, own: AffectModel | None) -> AffectModel | None:
    """The model that `screen.affect_model` names, else the study's `own`, else the built-in one. None if not needed.

    The series compare one day with another, so they rest on the heartbeats alone, under one norm for all days.
    """
    # Beats always leave a heart rate in the minute tables.
    if not {"arousal", "valence"} & set(settings.screen.use) or "hr_bpm" not in features.channels:
        return None
    if settings.screen.affect_model is not None:
        folder = home_folder(features.study.path) / settings.screen.affect_model
        if not any((folder / "affect" / name).is_file() for name in ("state.json", "model.json")):
            raise DiurnaError(
                f"screen.affect_model leads to {folder.resolve()}, which holds no affect model. Name the model/ folder "
                "from a run of a study with segments.csv, by its full path or from this study's folder."
            )
        if named := AffectModel.load(folder / "affect").of_heartbeats():
            return named
        raise DiurnaError(f"screen.affect_model leads to {folder.resolve()}, whose affect model reads no heartbeats.")
    return (own and own.of_heartbeats()) or builtin_model().of_heartbeats()


def affect_columns(model: AffectModel, use: Collection[Family]) -> dict[str, Family]:
    """The outputs to average by hour. Of two labels only the active one is taken, as the other is its complement."""
    chosen: dict[str, Family] = {}
    for task, columns in model.columns.items():
        labels = model.tasks[task].labels
        family: Family = "valence" if VALENCE.search(_as_words(task, *labels)) else "arousal"
        if len(labels) == 2:
            columns = [columns[0] if RESTING.search(_as_words(labels[1])) else columns[1]]
        if family in use:
            chosen |= dict.fromkeys(columns, family)
    return chosen


def output_names(model: AffectModel) -> dict[str, str]:
    """What the study calls each output: its label, with the task if tasks share it, or the task of a scale."""
    names = {}
    for task, columns in model.columns.items():
        names[columns[0]] = task
        for column, label in zip(columns, model.tasks[task].labels, strict=False):
            names[column] = label if column == f"p_{label}" else f"{task} {label}"
    return {column: name.replace("_", " ") for column, name in names.items()}


def screen_catalogue(channels: Iterable[str], model: AffectModel | None) -> Catalogue:
    """The catalogue of these channels, with the hourly series of the affect model's outputs."""
    if model is None:
        return Catalogue(channels)
    names, entries = output_names(model), []
    for task, columns in model.columns.items():
        for column, norm in product(columns, get_args(NormKind)):
            words = f"{'probability of' if model.tasks[task].labels else 'expected'} “{names[column]}”"
            state = next((state for state, pattern in STATES.items() if pattern.search(_as_words(names[column]))), "")
            entries.append(hours.affect(column, words, norm, state))
    return Catalogue(channels, entries)


def _as_words(*names: str) -> str:
    """Names such as `sadVideo_2` as lower-case words with spaces between them."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", " ".join(names))).lower()
