"""The report of a run: one HTML file that needs nothing else."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from diurna.figures.attempts import attempt
from diurna.report import association_tables, explanations, forecast_tables, losses, methods, screen_tables, tables
from diurna.report.answer import TASK_TITLES, findings
from diurna.report.people import headings, person_sections
from diurna.report.rendering import render_part, write_page
from diurna.report.sentences import associations, manipulation
from diurna.report.sentences.forecast import describe_skipping
from diurna.report.sentences.screen import input_words
from diurna.report.sentences.study import SIMULATED, omissions, remarks, title
from diurna.tasks.results import StudyResults


def task_sections(results: StudyResults, drawn: Mapping[str, str] | None = None) -> dict[str, str]:
    """The HTML for each task, and for a forecast's explanations. It rests on no other task, so some may be `drawn`."""
    sections, content = dict(drawn or {}), _for_all_templates(results)
    for task, result in results.analyses.items():
        for name in (task, "explanations") if task == "forecast" else (task,):
            if name not in sections:
                sections[name] = render_part(f"{name}.html", task=task, result=result, **content)
    return sections


def write_report(results: StudyResults, path: Path, drawn: Mapping[str, str] | None = None) -> None:
    study, quality = results.features.study, results.quality
    people = attempt("The list of people", lambda: person_sections(results), lambda _: {})
    write_page(
        "study.html",
        path,
        **_for_all_templates(results),
        sections=task_sections(results, drawn),
        findings=findings,
        item9=tables.item9_list(results.item9),
        flows=losses.flows,
        lost_files=losses.lost_files(quality),
        notes=losses.notes_by_reason(quality),
        name=title(study),
        simulated=SIMULATED,
        remarks=remarks,
        people=people,
        headings=headings(people),
        recorded_signals=methods.recorded_signals,
        all_settings=methods.settings_table(study.settings),
    )


def _for_all_templates(results: StudyResults) -> dict[str, Any]:
    study, days = results.features.study, results.features.recorded_days
    return {
        "results": results,
        "study": study,
        "settings": study.settings,
        "dates": days["date"][days["usable"]],
        "titles": TASK_TITLES | ({"forecast": "Same-day estimates"} if study.settings.forecast.same_day else {}),
        "tables": tables,
        "association_tables": association_tables,
        "association_words": associations,
        "manipulation": manipulation,
        "screen_tables": screen_tables,
        "forecast_tables": forecast_tables,
        "describe_skipping": describe_skipping,
        "omissions": omissions,
        "input_words": input_words,
        "explain": explanations,
    }
