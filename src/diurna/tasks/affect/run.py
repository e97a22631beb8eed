"""The affect task: score each task of `segments.csv` on people held out, then fit it on everyone."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints
from diurna.core.errors import DiurnaError
from diurna.core.parallel import map_in_order
from diurna.core.quality import Note
from diurna.core.tables import stack
from diurna.evaluation.splits import fold_of_each_row
from diurna.features.person import PersonFeatures
from diurna.features.study import StudyFeatures, task_settings
from diurna.settings import Overrides, Settings
from diurna.study.covariates import require_columns
from diurna.study.segments import with_task
from diurna.tasks.affect import scoring
from diurna.tasks.affect.fitting import TaskFit, fit_heart_rate, fit_task
from diurna.tasks.affect.inputs import as_inputs, is_usable
from diurna.tasks.affect.labelled import Labelled, own_windows, study_windows
from diurna.tasks.affect.lift import Baselines
from diurna.tasks.affect.manipulation import check_manipulation
from diurna.tasks.affect.model import NORMS, AffectModel, TaskModel
from diurna.tasks.affect.random_splits import score_random_splits
from diurna.tasks.affect.result import AffectResult
from diurna.tasks.affect.scoring import Outputs
from diurna.tasks.affect.training import Trainer
from diurna.tasks.affect.windowing import LEAST_PEOPLE
from diurna.tasks.duration import announce_task
from diurna.tasks.reasons import AffectTaskFailed, omitted

MOST_LABELS = 20
LEAST_SCALE_STEPS = 5
TABLES = ("heldout_by_norm", "roc", "calibration", "candidates", "random_splits")
# From a person's id to their recording, or to its waking windows.
Recording = Callable[[str], PersonFeatures | pd.DataFrame]


@dataclass(eq=False)
class TaskResult:
    model: TaskModel
    metrics: dict[str, Any]
    tables: dict[str, pd.DataFrame]


def run_affect(features: StudyFeatures, settings: Overrides | None = None, *, estimator: Any = None) -> AffectResult:
    """Evaluate a model of each task in segments.csv on held-out people, and then fit it on everyone.

    Parameters
    ----------
    features : StudyFeatures
        Of a study with a segments.csv, or timed answers in ``affect.ratings``, and with heartbeats or conductance. A
        window with neither, or with exercise, counts as an error.
    settings : Settings or dict, optional
        Overrides these values of the study's settings, and no others.
    estimator : scikit-learn estimator, optional
        Is evaluated in place of `affect.models`, and cannot be stored.

    Returns
    -------
    AffectResult
        The held-out windows with their probabilities, their metrics, and the final model. A task with too little data
        is left out, with a note.

    Raises
    ------
    DiurnaError
        If no task can run.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study = tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["segments"], people=4)
    >>> opened = diurna.open_study(study, {"affect": {"models": ["linear"], "features": ["rate"]}})
    >>> sorted(diurna.run_affect(diurna.build_features(opened)).metrics)
    ['arousal', 'valence']
    """
    settings = task_settings(features, settings)
    segments = features.study.segments
    if segments is None or segments.empty:
        raise DiurnaError("The affect task needs segments.csv, with the columns person, start, end and label.")
    segments = with_task(segments)
    require_columns(features.study.people, settings.affect.covariates, "affect.covariates")
    announce_task(features, settings, "affect")
    data = study_windows(features, segments, settings)
    window_s = data.windowing.window_s
    notes, results = _notes(segments, data.windows, window_s), {}

    def recording(person: str) -> PersonFeatures | pd.DataFrame:
        return data.awake[person] if person in data.awake else features.person(person)

    for task in segments["task"].unique():
        rows = (data.windows["task"] == task).to_numpy()
        try:
            results[task] = evaluate_task(data.take(rows), features.study.people, recording, settings, estimator)
            results[task].metrics["lost"] = scoring.count_lost(
                segments[segments["task"] == task], data.windows[rows & data.windows["scored"]], window_s
            )
        except DiurnaError as error:
            notes.append(AffectTaskFailed(task, str(error)).note("dropped", "task"))
    if not results:
        raise DiurnaError(" ".join(note.reason for note in omitted(notes)))

    found = {name: {task: one.tables[name] for task, one in results.items() if name in one.tables} for name in TABLES}
    tables = {name: stack(parts, "task") for name, parts in found.items() if parts}
    every = tables["heldout_by_norm"]
    labels = dict.fromkeys(label for result in results.values() for label in result.model.labels)
    chances, even = ([f"{kind}_{label}" for label in labels] for kind in ("p", "even"))
    columns = ["person", "start", "end", "observed", "predicted", *chances, "task", "quality", "reason", *even]
    return AffectResult(
        every.loc[every["norm"] == "individual", columns].reset_index(drop=True),
        {task: result.metrics for task, result in results.items()},
        AffectModel({task: result.model for task, result in results.items()}),
        notes,
        tables,
        check_manipulation(features, settings),
    )


def _notes(segments: pd.DataFrame, windows: pd.DataFrame, window_s: int) -> list[Note]:
    short = segments[scoring.too_short(segments, window_s)].groupby("person").size()
    refused = windows[windows["scored"] & ~is_usable(windows)].groupby(["person", "reason"]).size()
    return [
        Note("dropped", "segment", f"shorter than one window of {window_s} s", int(count), person=str(person))
        for person, count in short.items()
    ] + [
        Note("noted", "window", f"labelled, but refused: {reason}", int(count), person=person)
        for (person, reason), count in refused.items()
    ]


def evaluate_task(
    data: Labelled, profiles: pd.DataFrame, recording: Recording, settings: Settings, estimator: Any = None
) -> TaskResult:
    """One task's held-out scores and final model. `profiles` is the study's table of people."""
    targets, labels = label_targets(data.windows["label"], settings)
    trainer = Trainer(data, targets, len(labels), settings, estimator)
    fold = _assign_folds(trainer)
    fit, by_rate = fit_task(trainer, fold, labels), fit_heart_rate(trainer, fold, labels)
    trained, baselines = fit.trained, Baselines(trainer, fold, profiles)

    scored = data.windows["scored"].to_numpy()
    observed = targets[scored]
    windows = data.windows[scored].assign(label=np.array(labels, dtype=object)[observed] if labels else observed)
    by_norm = _heldout_outputs(recording, windows, fold, [fit, by_rate])

    people, seed = windows["person"], settings.seed
    norms, heldout, roc, calibration = {}, {}, {}, {}
    for name, (ours, rate) in by_norm.items():
        heldout[name] = scoring.heldout_table(windows, ours, labels).drop(columns="task")
        heldout[name]["predicted_by_heart_rate"] = scoring.heldout_table(windows, rate, labels)["predicted"]
        if labels:
            norms[name] = scoring.score_classes(observed, ours, rate, people, labels, seed)
            roc[name], calibration[name] = scoring.curves(observed, ours, people, labels, seed)
        else:
            means = np.array([targets[trainer.trains & (fold != turn)].mean() for turn in range(fold.max() + 1)])
            norms[name] = scoring.score_numbers(observed, ours.given, rate.given, means[fold[scored]], people, seed)
        norms[name]["sensor_lift"] = baselines.sensor_lift(
            ours.comparable, "population" if name == "population" else "individual"
        )

    chosen = {norm: [choice.candidate for choice in part.choices] for norm, part in trained.items()}
    losses = {str(norm): part.choices[-1].table() for norm, part in trained.items()}
    parts = {"heldout_by_norm": heldout, "roc": roc, "calibration": calibration, "candidates": losses}
    tables = {name: stack(by_name, "norm") for name, by_name in parts.items() if by_name}
    metrics = {
        "labels": labels,
        "usable_people": people[is_usable(windows)].nunique(),
        **asdict(data.windowing),
        "model": {norm: str(some[-1]) for norm, some in chosen.items()},
        "models_in_folds": {norm: list(map(str, some[:-1])) for norm, some in chosen.items()},
        "chosen": {norm: vars(some[-1]) for norm, some in chosen.items()},
        "norms": norms,
        **baselines.compare(fit.outputs["individual"].comparable, by_rate.outputs["individual"].comparable),
    }
    if baselines.sites:
        metrics["sites"] = baselines.by_site(fit.outputs["individual"].comparable)
    if settings.affect.random_splits:
        tables["random_splits"] = score_random_splits(trainer, fold, labels)
        metrics["random_splits"] = tables["random_splits"].to_dict("records")
    return TaskResult(fit.models[-1], metrics, tables)


def label_targets(given: pd.Series, settings: Settings) -> tuple[Floats | Ints, list[str]]:
    """Each row's class and the classes' names, or its number and no names."""
    numbers, kind = pd.to_numeric(given, errors="coerce").to_numpy(dtype=float), settings.affect.labels
    numeric = np.isfinite(numbers)
    if kind == "numbers" or (kind == "auto" and len(np.unique(numbers[numeric])) >= LEAST_SCALE_STEPS):
        if not numeric.all():
            cure = 'Mend it, or set labels = "classes" under [affect].'
            raise DiurnaError(f"the labels are taken as a scale, but '{given[~numeric].iloc[0]}' is no number. {cure}")
        return numbers, []
    codes, labels = pd.factorize(given, sort=True)
    if len(labels) > MOST_LABELS:
        raise DiurnaError(f"there are {len(labels)} labels, and the most is {MOST_LABELS}. Merge some.")
    return codes, [scoring.label_name(label) for label in labels]


def _assign_folds(trainer: Trainer) -> Ints:
    """Each row's fold. People with usable windows are spread evenly, and so are those with a rare label."""
    windows, trains = trainer.data.windows, trainer.trains
    if windows.empty:
        raise DiurnaError(f"none lasts the {trainer.data.windowing.window_s} s of one window.")
    if (count := windows["person"][trains].nunique()) < LEAST_PEOPLE:
        refused = windows["reason"][~trainer.usable]
        cause = f" Most refused windows say '{refused.mode()[0]}'." if len(refused) else ""
        raise DiurnaError(
            f"holding people out needs {LEAST_PEOPLE} with usable heartbeats or conductance in their segments, and "
            f"there are {count}.{cause} Check that the recordings have rr_ms, ppg or eda_us, and that the segments' "
            "times and zone are right."
        )
    if len(np.unique(trainer.targets[trains])) < 2:
        raise DiurnaError(f"every usable window has the label '{windows['label'][trains].iloc[0]}'. Two are needed.")
    rarity = 1 / windows.groupby("label")["person"].transform("nunique") if trainer.n_labels else 1
    return fold_of_each_row(windows["person"], trainer.settings.affect.folds, trainer.settings.seed, trains * rarity)


def _heldout_outputs(
    recording: Recording, windows: pd.DataFrame, fold: Ints, fits: list[TaskFit]
) -> dict[str, list[Outputs]]:
    """Each fit's outputs under each of the three norms. The index of `windows` numbers the rows of `fold`."""
    jobs = [
        (recording(str(who)), rows, [fit.models[fold[rows.index[0]]] for fit in fits])
        for who, rows in windows.groupby("person")
    ]
    earlier = np.concatenate(map_in_order(_under_earlier_norms, jobs, "Norms from earlier windows"), axis=1)
    individual, population = ([fit.outputs[norm].take(np.asarray(windows.index)) for fit in fits] for norm in NORMS)
    live = [replace(one, given=given) for one, given in zip(individual, earlier, strict=True)]
    return {"individual": individual, "individual_earlier": live, "population": population}


def _under_earlier_norms(job: tuple[PersonFeatures | pd.DataFrame, pd.DataFrame, list[TaskModel]]) -> Floats:
    """(model, window, output), exactly as `predict` would give them."""
    person, windows, models = job
    windowing = models[0].windowing
    own = own_windows(
        person if isinstance(person, pd.DataFrame) else windowing.windows_of(person, windows)[1], windows, windowing
    )
    inputs, theirs = as_inputs(windows), as_inputs(own)
    return np.array([model.apply(inputs, "individual", True, theirs) for model in models])
