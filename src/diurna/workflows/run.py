"""The main job: every task that a study has labels for, evaluated and then fitted on all data."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from diurna.core.background import in_background
from diurna.core.errors import DiurnaError, explaining_machine_faults, working_on
from diurna.core.parallel import use_scheduler, while_workers_work
from diurna.core.progress import step
from diurna.core.storage import user_path, write_json
from diurna.core.wording import sentence_case
from diurna.features.study import StudyFeatures, build_features
from diurna.report.rendering import write_page_or_summary
from diurna.settings import Overrides
from diurna.study.folder import Study, open_study
from diurna.study.item9 import COLUMNS as ITEM9_COLUMNS
from diurna.study.item9 import with_travellers_dates
from diurna.study.study_file import study_inputs
from diurna.tasks.duration import announce_run
from diurna.tasks.results import StudyResults
from diurna.workflows.item9 import tell_item9
from diurna.workflows.output import output_folder
from diurna.workflows.stored_model import StudyModel, library_versions

if TYPE_CHECKING:
    from diurna.tasks.affect.model import AffectModel

FOLDERS = ("model", "model_before_cut", "associations", "forecast", "estimate", "affect", "screen")
OUTPUTS = ("report.html", "item9.csv", "quality.csv", "settings.json", *FOLDERS)


@explaining_machine_faults()
@step("Running the study")
def run(
    study: str | Path,
    out: str | Path | None = None,
    settings: Overrides | None = None,
    *,
    estimators: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
) -> StudyResults:
    """Evaluate every task that a study has labels for, and then fit its model on all the data.

    Parameters
    ----------
    study : str or Path
        The study folder.
    out : str or Path, optional
        Where to write the report, the held-out results and the model. Without it, only the cache is written.
    settings : Settings or dict, optional
        Overrides these values of `study.toml`, and no others.
    estimators : dict, optional
        A scikit-learn estimator of your own for any of "forecast", "affect" and "screen". It is evaluated in place of
        that task's model, and the task is left out of the model folder.
    scheduler : str, optional
        The address of a Dask scheduler, as for `use_scheduler`.

    Returns
    -------
    StudyResults
        Its `forecast`, `affect` and `screen` each have `heldout`, `metrics` and `model`. Forecast errors are in the
        rating's own points. A task is None if it has no labels or could not run, and `failures` then says why.
        Its `associations` has the `effects` of day features on each rating.
        Missing data are not filled in, and `quality` counts what was dropped.

    Notes
    -----
    Answers to PHQ-9 item 9 are logged and written first, so that no later failure can hide them.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study = tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["ratings"], people=4, days=21)
    >>> results = diurna.run(study, settings={"forecast": {"features": "crafted"}})
    >>> "sensor_lift" in results.forecast.metrics["stress"], results.screen
    (True, None)
    """
    item9 = tell_item9(user_path(study), settings, out, "run", study_inputs(user_path(study), settings))
    opened = open_study(study, settings)
    if not labelled_tasks(opened) and opened.laboratory:
        reasons = "; ".join(opened.laboratory.blocks["left_out"].unique())
        raise DiurnaError(f"{opened.path} has no labels, since every block of the laboratory is left out: {reasons}.")
    if not labelled_tasks(opened):
        raise DiurnaError(
            f"{opened.path} has no labels. Add reports.csv, segments.csv or assessments.csv. For tables under other "
            "names, 'diurna init' drafts the settings. 'diurna features' needs no labels."
        )
    if not isinstance(estimators, Mapping | None):
        raise DiurnaError('Say which task each estimator is for, as in estimators={"screen": LogisticRegression()}.')
    for task in estimators or ():
        if task not in (tasks := labelled_tasks(opened)):
            raise DiurnaError(f"There is an estimator for {task!r}, but the study has labels for {', '.join(tasks)}.")
    output = nullcontext() if out is None else output_folder(out, "run", OUTPUTS, opened.inputs)
    with use_scheduler(scheduler), output as folder:
        with while_workers_work(partial(_load_ahead, all_tasks(opened), will_report=bool(folder))):
            features = build_features(opened)
        item9 = with_travellers_dates(item9, features.study, settings)
        announce_run(features, all_tasks(opened))
        drawn: dict[str, str] | None = {} if folder else None
        results = run_tasks(features, estimators=estimators, item9=item9, drawn=drawn)
        if folder:
            write_results(results, folder, drawn)
    return results


def labelled_tasks(study: Study) -> list[str]:
    tables = {"forecast": study.reports, "affect": study.segments, "screen": study.assessments}
    return [task for task, table in tables.items() if table is not None]


def all_tasks(study: Study) -> list[str]:
    return ["associations"] * (study.reports is not None) + labelled_tasks(study)


def run_tasks(
    features: StudyFeatures,
    tasks: list[str] | None = None,
    affect_model: "AffectModel | None" = None,
    estimators: Mapping[str, Any] | None = None,
    item9: pd.DataFrame | None = None,
    drawn: dict[str, str] | None = None,
) -> StudyResults:
    """One task that cannot run does not stop the others. Screening uses `affect_model`, unless one is fitted here.

    If a report is to follow, `drawn` gets those of its sections that two processes could draw side by side.
    """
    if tasks is None:
        tasks = all_tasks(features.study)
    features.require_timezone(only_for_segments=tasks == ["affect"])
    results = StudyResults(features, estimators=dict(estimators or {}), item9=item9)
    # Screening builds on affect, and neither on the tasks of the daily ratings.
    aside = [task for task in tasks if task in ("affect", "screen")]
    # A user's own estimator may be of a kind that cannot be sent to another process.
    if aside and "forecast" in tasks and not estimators:
        work = partial(_run_and_draw, affect_model=affect_model, will_report=drawn is not None)
        with in_background(partial(work, replace(results, failures={}), aside)) as wait:
            _, sections = work(results, [task for task in tasks if task not in aside])
            with step(f"Waiting for {' and '.join(aside)}"):
                theirs, their_sections = wait()
        results.affect, results.screen = theirs.affect, theirs.screen
        results.failures |= theirs.failures
        if drawn is not None:
            drawn |= sections | their_sections
    else:
        _run_each(results, tasks, affect_model)
    if not (results.tasks or (results.associations and results.associations.has_estimates)):
        raise DiurnaError("\n".join(results.summary()))
    return results


def _load_ahead(tasks: list[str], will_report: bool) -> None:
    """What these tasks and the report need takes a second to load. A failure comes again where it can be dealt with."""
    with suppress(Exception):
        for task in tasks:
            import_module(f"diurna.tasks.{task}.run")
        if will_report:
            import_module("diurna.report.page")


def _run_and_draw(
    results: StudyResults, tasks: list[str], affect_model: "AffectModel | None", will_report: bool
) -> tuple[StudyResults, dict[str, str]]:
    _run_each(results, tasks, affect_model)
    if will_report:
        # As in `_load_ahead`, a failure comes again.
        with suppress(Exception), step("Drawing the figures"):
            return results, import_module("diurna.report.page").task_sections(results)
    return results, {}


def _run_each(results: StudyResults, tasks: list[str], affect_model: "AffectModel | None") -> None:
    for task in tasks:
        try:
            with working_on(None), step(sentence_case(task)):
                _run_task(task, results, affect_model)
        except DiurnaError as error:
            results.failures[task] = str(error)


def _run_task(task: str, results: StudyResults, affect_model: "AffectModel | None") -> None:
    features, settings = results.features, results.features.study.settings
    if task == "associations":
        from diurna.tasks.associations.run import run_associations

        results.associations = run_associations(features, settings)
    elif task == "forecast":
        from diurna.tasks.forecast.run import run_forecast

        results.forecast = run_forecast(features, settings, results.estimators.get(task))
    elif task == "affect":
        from diurna.tasks.affect.run import run_affect

        results.affect = run_affect(features, settings, estimator=results.estimators.get("affect"))
    else:
        from diurna.tasks.screen.run import run_screen

        affect_model = results.models_to_store.get("affect", affect_model)
        results.screen = run_screen(features, settings, affect_model, estimator=results.estimators.get(task))
        results.screen.tables["item9"] = pd.DataFrame(columns=ITEM9_COLUMNS) if results.item9 is None else results.item9


@step("Writing the results")
def write_results(results: StudyResults, folder: Path, drawn: dict[str, str] | None = None) -> None:
    settings = results.features.study.settings
    results.save(folder)
    if results.models_to_store:
        StudyModel.from_results(results).save(folder / "model")
    if "forecast" in results.models_to_store:
        StudyModel.before_cut(results).save(folder / "model_before_cut")
    used = settings.model_dump(mode="json", exclude={"service"})
    write_json({"settings": used, "versions": library_versions()}, folder / "settings.json")
    write_page_or_summary(partial(_write_report, drawn), results, folder / "report.html")


def _write_report(drawn: dict[str, str] | None, results: StudyResults, path: Path) -> None:
    from diurna.report.page import write_report

    write_report(results, path, drawn)
