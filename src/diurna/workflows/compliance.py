"""Each person's wear, answers and syncing, against the study's targets."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pandas as pd

from diurna.core.errors import explaining_machine_faults
from diurna.core.progress import step
from diurna.core.storage import user_path
from diurna.features.wear_hours import count_wear
from diurna.settings import Overrides
from diurna.study.folder import open_study
from diurna.study.received import enrolment_times_s
from diurna.study.study_file import study_inputs
from diurna.tasks.compliance import Compliance, judge_compliance, moment_to_judge
from diurna.workflows.item9 import tell_item9
from diurna.workflows.output import output_folder
from diurna.workflows.predict import parse_date

OUTPUTS = ("compliance.csv", "days.csv", "quality.csv", "item9.csv")


@explaining_machine_faults()
@step("Checking compliance")
def compliance(
    study: str | Path,
    out: str | Path | None = None,
    settings: Overrides | None = None,
    *,
    date: str | pd.Timestamp | None = None,
) -> Compliance:
    """Say who wears their device and answers as the study hopes, and who must sync. It needs no model.

    Parameters
    ----------
    study : str or Path
        The study folder, or its settings file. The targets are those of `[service.targets]`.
    out : str or Path, optional
        Where to write the tables.
    settings : Settings or dict, optional
        Overrides these values of `study.toml`, and no others.
    date : str, optional
        Judge the days before this one, such as "2024-03-20". Without it, that is today. If the study's data ended
        over 60 days ago, each person's whole time in it is judged instead.

    Returns
    -------
    Compliance
        `people` has each person's `wear_hours` a day, `answer_rate` (0 to 1), `last_sample` and `sync_by`, and the
        flags `low_wear`, `few_answers` and `must_sync`. `days` has the days that were counted. What cannot be judged
        yet is NaN, and raises no flag.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study = tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["ratings"], people=4, days=21)
    >>> people = diurna.compliance(study, date="2024-02-26").people
    >>> people["answers_due"].tolist(), bool(people["low_wear"].any())
    ([14, 14, 14, 14], False)
    """
    inputs, day = study_inputs(user_path(study), settings), parse_date(date)
    item9 = tell_item9(user_path(study), settings, out, "compliance", inputs)
    opened = open_study(study, settings)
    with nullcontext() if out is None else output_folder(out, "compliance", OUTPUTS, inputs) as folder:
        wear = count_wear(opened)
        judged = judge_compliance(wear, moment_to_judge(wear, day), enrolment_times_s(opened.folder))
        judged = replace(judged, item9=item9)
        if folder:
            judged.save(folder)
    return judged
