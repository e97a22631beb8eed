"""A simulated study, run from start to end."""

from pathlib import Path

from diurna.core.errors import explaining_machine_faults
from diurna.core.progress import log, step
from diurna.core.storage import remove
from diurna.features.study import build_features
from diurna.settings import Overrides, make_settings
from diurna.study.cache_folder import study_cache_folder
from diurna.study.folder import open_study
from diurna.study.item9 import read_item9
from diurna.study.simulation.study import simulate_study
from diurna.tasks.duration import announce_run
from diurna.workflows.output import output_folder
from diurna.workflows.run import OUTPUTS, all_tasks, run_tasks, write_results


@explaining_machine_faults()
@step("Running the demo")
def demo(
    out: str | Path = "diurna-demo",
    settings: Overrides | None = None,
    *,
    people: int = 40,
    days: int = 60,
    effect: float = 1.0,
) -> list[str]:
    """Simulate a study with all three tasks, and run it.

    Parameters
    ----------
    out : str or Path
        Where to write the results. The simulated study goes in its folder `study`.
    settings : Settings or dict, optional
        Overrides these values of the simulated `study.toml`. Its `seed` also seeds the simulation.
    people, days : int
        The size of the study. As in a real one, some days lack answers or recordings.
    effect : float
        Scales how much the sensors say about the labels. At 0 they say nothing.

    Returns
    -------
    list of str
        The findings, in sentences.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> from pathlib import Path
    >>> out = tempfile.mkdtemp()
    >>> quick = {"forecast": {"features": "crafted"}, "affect": {"models": ["linear"], "features": ["rate"]}}
    >>> findings = diurna.demo(out, quick, people=4, days=21)
    >>> Path(out, "report.html").is_file()
    True
    """
    with output_folder(out, "demo", ("study", *OUTPUTS)) as folder:
        log.info("Simulating %d people for %d days.", people, days)
        seed = make_settings(settings or {}).seed
        simulate_study(folder / "study", people=people, days=days, effect=effect, seed=seed)
        try:
            features = build_features(open_study(folder / "study", settings))
            announce_run(features, all_tasks(features.study))
            drawn: dict[str, str] = {}
            results = run_tasks(features, item9=read_item9(features.study.path, settings), drawn=drawn)
            write_results(results, folder, drawn)
        finally:
            # The study is about to move, and the cache knows it by its path.
            remove(study_cache_folder(folder / "study"))
    return results.summary()
