"""The report of a run: one HTML file that needs nothing else."""

from pathlib import Path

import pandas as pd

from diurna.report import explanations, losses, methods, tables
from diurna.report.answer import TASK_TITLES, findings
from diurna.report.people import headings, person_sections
from diurna.report.rendering import write_page
from diurna.tasks.results import StudyResults
from diurna.tasks.screen.labels import item9_answers


def write_report(results: StudyResults, path: Path) -> None:
    study, quality = results.features.study, results.quality
    item9 = item9_answers(pd.DataFrame() if study.assessments is None else study.assessments)
    signals, raw = methods.recorded_signals(results)
    days, people = results.features.recorded_days, person_sections(results, item9)
    write_page(
        "study.html",
        path,
        results=results,
        study=study,
        settings=study.settings,
        dates=days["date"][days["coverage"] > 0],
        titles=TASK_TITLES,
        findings=list(findings(results)),
        item9=item9,
        flows=list(losses.flows(results)),
        lost_files=losses.lost_files(quality),
        notes=losses.notes_by_reason(quality),
        tables=tables,
        explain=explanations,
        people=people,
        headings=headings(people),
        signals=signals,
        raw=raw,
        all_settings=methods.settings_table(study.settings),
    )
