"""The report of a run: one HTML file that needs nothing else."""

from pathlib import Path

from diurna.figures.attempts import attempt
from diurna.report import association_tables, explanations, forecast_tables, losses, methods, screen_tables, tables
from diurna.report.answer import TASK_TITLES, findings
from diurna.report.people import headings, person_sections
from diurna.report.rendering import load_templates, write_page
from diurna.report.sentences import associations, manipulation
from diurna.report.sentences.forecast import describe_skipping
from diurna.report.sentences.screen import input_words
from diurna.report.sentences.study import SIMULATED, omissions, remarks, title
from diurna.tasks.results import StudyResults


def load_ahead(tasks: list[str]) -> None:
    """Compile the templates that a report on these tasks needs."""
    load_templates(f"{name}.html" for name in ("study", "base", "parts", "methods", *tasks))


def write_report(results: StudyResults, path: Path) -> None:
    study, quality = results.features.study, results.quality
    days = results.features.recorded_days
    people = attempt("The list of people", lambda: person_sections(results), lambda _: {})
    write_page(
        "study.html",
        path,
        results=results,
        study=study,
        settings=study.settings,
        dates=days["date"][days["usable"]],
        titles=TASK_TITLES | ({"forecast": "Same-day estimates"} if study.settings.forecast.same_day else {}),
        findings=findings,
        item9=tables.item9_list(results.item9),
        flows=losses.flows,
        lost_files=losses.lost_files(quality),
        notes=losses.notes_by_reason(quality),
        name=title(study),
        tables=tables,
        association_tables=association_tables,
        association_words=associations,
        manipulation=manipulation,
        screen_tables=screen_tables,
        forecast_tables=forecast_tables,
        describe_skipping=describe_skipping,
        simulated=SIMULATED,
        omissions=omissions,
        remarks=remarks,
        input_words=input_words,
        explain=explanations,
        people=people,
        headings=headings(people),
        recorded_signals=methods.recorded_signals,
        all_settings=methods.settings_table(study.settings),
    )
