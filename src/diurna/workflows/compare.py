"""Running a task under several settings, on the same splits.

Each variant's results are kept in the cache under a name made from all that they depend on. So a plan that was
interrupted goes on where it stopped, and plans share their variants, as variants share features and encoders.
"""

import shutil
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

import pandas as pd

from diurna.core.errors import DiurnaError, changed_error, explaining_machine_faults, working_on
from diurna.core.locks import locked
from diurna.core.parallel import map_in_order
from diurna.core.progress import announce, log, step
from diurna.core.storage import digest, is_intact, remove, seal, user_path, write_json, written_whole
from diurna.core.tables import stack, write_csv
from diurna.core.version import STAGE_VERSIONS, __version__
from diurna.features.study import StudyFeatures, build_features
from diurna.report.rendering import write_page_or_summary
from diurna.settings import Overrides, Settings, merge
from diurna.settings.plan import Plan, read_plan
from diurna.settings.study import StudySettings
from diurna.study.cache_folder import counting_as_present
from diurna.study.folder import open_study
from diurna.study.reading import file_state
from diurna.study.sources import find_feeds
from diurna.study.study_file import data_folder, home_folder, settings_file, study_settings
from diurna.tasks.affect.model import AffectModel
from diurna.tasks.comparison import Comparison, encoder_tables, reconstruction_errors, variant_tables
from diurna.tasks.duration import task_costs
from diurna.workflows.output import output_folder
from diurna.workflows.run import labelled_tasks, run_tasks

# The tables to which each variant gives its part.
GATHERED = (
    "errors",
    "baselines",
    "reconstruction",
    "encoder_loss",
    "lstm_loss",
    "profile_silhouettes",
    "paper_protocol",
    "paper_curves",
)
TABLES = (*GATHERED, "scores", "differences", "anova", "failures")
OUTPUTS = ("report.html", *(f"{name}.csv" for name in TABLES), "variants")
UNUSED_SETTINGS = {
    "forecast": {"affect", "screen", "alerts"},
    "affect": {"forecast", "autoencoder", "screen", "alerts"},
    "screen": {"forecast", "autoencoder", "alerts"},
    "autoencoder": {"affect", "screen", "alerts"},
}


@explaining_machine_faults()
@step("Comparing variants")
def compare(
    study: str | Path,
    plan: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    settings: Overrides | None = None,
) -> Comparison:
    """Run a study under several variants of its settings, on the same splits, and test the differences.

    Parameters
    ----------
    study : str or Path
        The study folder.
    plan : str, Path or dict
        A TOML file with `[variants]` or a `[grid]`, or its content. See docs/compare.md.
    out : str or Path, optional
        Where to write the report, the tables, and each variant's results.
    settings : Settings or dict, optional
        Overrides these values in every variant.

    Returns
    -------
    Comparison
        The tables `scores`, `differences` and `anova`. Errors are in the task's own unit, such as rating points. A
        variant that cannot run is left out of them, and `failures` says why.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study = tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["ratings"], people=4, days=21)
    >>> plan = {"grid": {"forecast.days": [1, 7]}}
    >>> comparison = diurna.compare(study, plan, settings={"forecast": {"features": "crafted"}})
    >>> comparison.scores["variant"].nunique()
    2
    """
    chosen, path = read_plan(plan), user_path(study).absolute()
    variants = {name: merge(own, settings or {}) for name, own in chosen.expand().items()}
    task, shared, everyone = _check(path, chosen, variants)
    if task == "forecast":
        variants = {_labelled(name, study_settings(path, own)): own for name, own in variants.items()}
    inputs = [path, data_folder(path, shared)]
    with nullcontext() if out is None else output_folder(out, "compare", OUTPUTS, inputs) as folder:
        work = partial(_try_variant, path, shared, _file_states(path, shared), everyone, task)
        done = map_in_order(work, list(variants.values()), "Comparing")
        failures = {name: result for name, result in zip(variants, done, strict=True) if isinstance(result, str)}
        stored = {name: result for name, result in zip(variants, done, strict=True) if isinstance(result, Path)}
        if not stored:
            raise DiurnaError(f"No variant could run. {next(iter(failures.values()))}")
        title = f"{chosen.title} (Simulated data.)".strip() if shared.simulated else chosen.title
        comparison = Comparison.of(title, failures, shared.seed, **{name: _gather(stored, name) for name in GATHERED})
        if folder:
            comparison.save(folder)
            for number, name in enumerate(variants, 1):
                if name in stored:
                    copy = shutil.copytree(stored[name] / "results", folder / "variants" / str(number))
                    write_json({"variant": name, "settings": variants[name]}, copy / "variant.json")
            report = partial(_write_report, chosen.title, task, shared.simulated, variants)
            write_page_or_summary(report, comparison, folder / "report.html")
    return comparison


def _write_report(
    title: str, task: str, simulated: bool, variants: dict[str, dict[str, Any]], comparison: Comparison, path: Path
) -> None:
    from diurna.report.comparison import write_comparison

    write_comparison(comparison, path, title, task, simulated, variants)


def _check(path: Path, plan: Plan, variants: dict[str, dict[str, Any]]) -> tuple[str, Settings, frozenset[str]]:
    """The task, the first variant's settings, and the people of all. A mistake shows now, and not after hours."""
    study = open_study(path, next(iter(variants.values())))
    tasks = labelled_tasks(study)
    if plan.task not in (*tasks, "autoencoder") and (plan.task or len(tasks) != 1):
        have = ", ".join(tasks) or "no task"
        raise DiurnaError(f'{path} has labels for {have}. Name one of them in the plan, as in task = "forecast".')
    task = plan.task or tasks[0]
    people = {_reading(study.settings): set(study.people.index)}
    for name, own in variants.items():
        settings = study_settings(path, own, f"variant '{name}'")
        if _splitting(settings, task) != _splitting(study.settings, task):
            raise DiurnaError(
                f"Variant '{name}' changes the seed, the cut or the folds, so it would be tested on other splits. "
                "Put that setting under [settings], for all variants."
            )
        if (reading := _reading(settings)) not in people:
            people[reading] = _people(path, own)
    return task, study.settings, frozenset[str]().union(*people.values())


def _reading(settings: Settings) -> str:
    """The settings that say where the data are and how they are read, and so who is in the study."""
    return settings.model_dump_json(include=set(StudySettings.model_fields))


def _people(path: Path, settings: dict[str, Any]) -> set[str]:
    """Nobody, if the study does not open so. That variant then fails in its turn, and says why."""
    with suppress(DiurnaError), working_on(None):
        return set(open_study(path, settings).people.index)
    return set()


def _labelled(name: str, settings: Settings) -> str:
    """In every table and sentence, an estimate must not pass for a forecast."""
    return f"{name} (same-day estimate)" if settings.forecast.same_day else name


def _splitting(settings: Settings, task: str) -> tuple[object, ...]:
    folds = {"affect": settings.affect.folds, "screen": settings.screen.folds}
    return settings.seed, folds.get(task, settings.forecast.cut)


def _file_states(path: Path, shared: Settings) -> dict[Path, list[int] | None]:
    parts = [part for feed in find_feeds(data_folder(path, shared), shared) for part in feed.parts]
    files = [settings_file(path), *(file.path for part in parts for file in part.files())]
    return {file: file_state(file) for file in files}


def _try_variant(
    path: Path,
    shared: Settings,
    states: dict[Path, list[int] | None],
    everyone: frozenset[str],
    task: str,
    settings: dict[str, Any],
) -> Path | str:
    try:
        # If those whom another variant adds seemed to have left, the stored variants would go with them.
        with working_on(None), counting_as_present(everyone):
            features = build_features(open_study(path, settings))
            # Each variant opens the study anew, and variants on different data cannot be compared.
            now = _file_states(path, shared)
            if changed := [file for file in states | now if states.get(file) != now.get(file)]:
                raise changed_error(changed[0])
            return _run_variant(features, task)
    except DiurnaError as error:
        return str(error)


def _run_variant(features: StudyFeatures, task: str) -> Path:
    """The cache folder with this variant's results."""
    folder = features.cache_for("compare") / digest(task, _inputs(features, task))
    with locked(folder.with_suffix(".lock")):
        if is_intact(folder):
            return folder
        remove(folder)
        announce("This variant", task_costs(features, features.study.settings, task))
        with written_whole(folder) as draft:
            (draft / "results").mkdir(parents=True)
            if task == "autoencoder":
                _store_reconstruction(features, draft)
            else:
                _store_task(features, task, draft)
            seal(draft)
    return folder


def _store_task(features: StudyFeatures, task: str, folder: Path) -> None:
    results = run_tasks(features, [task], _shared_affect_model(features) if task == "screen" else None)
    results.tasks[task].save(folder / "results")
    _store_tables(variant_tables(results, task), folder)
    if results.affect:
        results.affect.model.save(folder / "model")


def _store_reconstruction(features: StudyFeatures, folder: Path) -> None:
    from diurna.tasks.reconstruction import run_reconstruction

    result = run_reconstruction(features)
    write_csv(result.heldout, folder / "results" / "heldout.csv")
    _store_tables({"errors": reconstruction_errors(result.heldout)} | encoder_tables([result.encoder]), folder)


def _store_tables(tables: dict[str, pd.DataFrame], folder: Path) -> None:
    for name, table in tables.items():
        if len(table):
            table.to_parquet(folder / f"{name}.parquet")


def _shared_affect_model(features: StudyFeatures) -> AffectModel | None:
    if features.study.segments is None or features.study.settings.screen.affect_model:
        return None
    try:
        with working_on(None):
            return AffectModel.load(_run_variant(features, "affect") / "model")
    except DiurnaError as error:
        log.warning("Screening goes on without the study's own affect model. %s", error)
        return None


def _inputs(features: StudyFeatures, task: str) -> list[object]:
    study, borrowed = features.study, features.study.settings.screen.affect_model
    tables = [table for table in (study.people, study.reports, study.segments, study.assessments) if table is not None]
    return [
        __version__,
        STAGE_VERSIONS,
        study.settings.model_dump(mode="json", exclude={"title", "service", "associations", *UNUSED_SETTINGS[task]}),
        [table.to_csv() for table in tables],
        study.report_hours.to_csv() if study.settings.forecast.same_day and study.report_hours is not None else None,
        [file.key for person in study.people.index for file in features.person(person).files],
        [file.stat().st_mtime_ns for file in sorted((home_folder(study.path) / borrowed).glob("affect/*"))]
        if borrowed
        else None,
    ]


def _gather(stored: dict[str, Path], name: str) -> pd.DataFrame:
    files = {variant: folder / f"{name}.parquet" for variant, folder in stored.items()}
    tables = {variant: pd.read_parquet(file) for variant, file in files.items() if file.exists()}
    for gone in filterfalse(Path.exists, stored.values()):  # Someone has left the study meanwhile.
        raise changed_error(gone)
    return stack(tables, "variant")
