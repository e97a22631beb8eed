"""The command line: parse, one call, print. The library is imported only once a command runs."""

import gc
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

import diurna
from diurna.cli import service
from diurna.cli.shared import Assignments, StudyFolder, finish, given_settings
from diurna.core.errors import DiurnaError, explaining_machine_faults
from diurna.core.memory import collect_garbage_seldom, pausing_garbage_collection
from diurna.core.parallel import start_workers
from diurna.core.progress import StandardErrorHandler, log
from diurna.core.workers import end_idle_workers

# Reading so many is worth workers, however little each has recorded.
MANY_PEOPLE = 150

app = typer.Typer(
    help="Personal forecasts, momentary affect and depression screening from wearable studies.",
    no_args_is_help=True,
    add_completion=False,
    # Typer's own tracebacks and help pages load Rich, and tracebacks could show health data.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(service.app)

AnyInput = Annotated[
    Path, typer.Argument(metavar="PATH", help="A file, an export, a study folder or its settings file.")
]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="The model folder that 'run' wrote.")]
Out = Annotated[Path, typer.Option("-o", "--out", help="The folder for the results.")]
Preset = Annotated[str | None, typer.Option(help="'paper' for the published methods and settings.")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same results.")]
Timezone = Annotated[str | None, typer.Option(help="The local zone, such as America/Chicago.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler for the per-person work.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"diurna {diurna.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command()
def demo(
    out: Annotated[Path | None, typer.Option("-o", "--out", help="The folder to write. [default: diurna-demo]")] = None,
    effect: Annotated[float, typer.Option(help="What the sensors know about the labels: 0 is nothing.")] = 1.0,
    people: Annotated[int, typer.Option(min=10)] = 40,
    days: Annotated[int, typer.Option(min=21)] = 60,
    serve: Annotated[bool, typer.Option("--serve", help="Start the service on it. Only -o keeps the study.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For --serve. 0 is any free port.")] = 8000,
    preset: Preset = None,
    seed: Seed = None,
    assignments: Assignments = None,
) -> None:
    """Simulate a small study and run it, or serve it."""
    settings = given_settings(assignments, preset=preset, seed=seed)
    if serve:
        from diurna.service.demo import serve_demo

        serve_demo(out, port, settings, people=people, days=days, effect=effect)
        return
    start_workers("diurna.tasks.affect.run", "sklearn.tree")
    out = out or Path("diurna-demo")
    finish(diurna.demo(out, settings, people=people, days=days, effect=effect), out / "report.html")


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The study's files, as they lie.")]) -> None:
    """Print a draft of study.toml for a folder as it was published."""
    # TOML is UTF-8, whatever the console's own encoding is.
    typer.echo(diurna.init(folder).encode(), nl=False)


@app.command()
def inspect(
    path: AnyInput,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    timezone: Timezone = None,
    assignments: Assignments = None,
) -> None:
    """Say what a file, export or study holds, and what is wrong with it."""
    from diurna.core.storage import to_json
    from diurna.report.inspection import inspection_text

    found = diurna.inspect(path, given_settings(assignments, timezone=timezone))
    print(to_json(found) if as_json else inspection_text(found))


@app.command()
def features(
    path: AnyInput,
    out: Out,
    timezone: Timezone = None,
    preset: Preset = None,
    assignments: Assignments = None,
    scheduler: Scheduler = None,
) -> None:
    """Write window, hour and day features, and what was dropped."""
    _start_workers(path, scheduler)
    with diurna.use_scheduler(scheduler):
        tables = diurna.extract_features(path, out, given_settings(assignments, timezone=timezone, preset=preset))
    finish(tables.summary(), out)


@app.command()
def run(
    study: StudyFolder,
    out: Out,
    preset: Preset = None,
    seed: Seed = None,
    timezone: Timezone = None,
    assignments: Assignments = None,
    scheduler: Scheduler = None,
) -> None:
    """Evaluate and fit every task that the study has labels for."""
    _start_workers(study, scheduler)
    settings = given_settings(assignments, preset=preset, seed=seed, timezone=timezone)
    results = diurna.run(study, out, settings, scheduler=scheduler)
    finish(results.summary(), out / "report.html")


@app.command()
def predict(
    model: ModelFolder,
    study: StudyFolder,
    out: Out,
    date: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Only this day, not every day so far.")] = None,
    timezone: Timezone = None,
    assignments: Assignments = None,
    scheduler: Scheduler = None,
) -> None:
    """Apply a model to new days and new people, and raise alerts."""
    _start_workers(study, scheduler)
    settings = given_settings(assignments, timezone=timezone)
    predictions = diurna.predict(model, study, out, settings, date=date, scheduler=scheduler)
    finish(predictions.summary(), out / "report.html")


@app.command()
def compliance(
    study: StudyFolder,
    out: Annotated[Path | None, typer.Option("-o", "--out", help="A folder for everyone's figures.")] = None,
    date: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Judge the days before this one.")] = None,
    timezone: Timezone = None,
    assignments: Assignments = None,
) -> None:
    """Say who is behind the targets for wear and answers, and who must sync."""
    judged = diurna.compliance(study, out, given_settings(assignments, timezone=timezone), date=date)
    print(*judged.summary(), f"Written: {out}" if out else "To write everyone's figures, give -o FOLDER.", sep="\n")


@app.command()
def affect(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A file or export with heartbeats or a pulse wave.")],
    out: Annotated[Path, typer.Option("-o", "--out", metavar="FILE.csv", help="The table. A plot goes beside it.")],
    timezone: Timezone = None,
    assignments: Assignments = None,
) -> None:
    """Give arousal over time from one recording, with the built-in model."""
    from diurna.report.sentences.affect import describe_arousal

    finish(describe_arousal(diurna.arousal_over_time(path, timezone, out, given_settings(assignments))), out)


@app.command()
def compare(
    study: StudyFolder,
    plan: Annotated[Path, typer.Argument(metavar="PLAN.toml", help="The settings to vary.")],
    out: Out,
    seed: Seed = None,
    assignments: Assignments = None,
    scheduler: Scheduler = None,
) -> None:
    """Vary settings on the same splits, and test the differences."""
    with diurna.use_scheduler(scheduler):
        comparison = diurna.compare(study, plan, out, given_settings(assignments, seed=seed))
    finish(comparison.summary(), out / "report.html")


@app.command()
def export(
    model: ModelFolder,
    out: Out,
    person: Annotated[str | None, typer.Option(metavar="ID", help="Only this person's encoder and forecast.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Keep SVMs and forests, which hold people's data.")] = False,
) -> None:
    """Write a model as ONNX, for a phone or watch."""
    # Graphs are made of a million small objects that all stay in use, so looking for garbage is time lost.
    with pausing_garbage_collection():
        finish(diurna.export(model, out, person, exact=exact).summary(), out)
        gc.freeze()


@app.command()
def cache(
    forget: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Remove this person from every cache. May be repeated.")
    ] = None,
) -> None:
    """List the caches by study, or remove a person from all of them."""
    from diurna.workflows.cache import describe_caches

    for person in forget or []:
        print(*diurna.forget_person(person), sep="\n")
    if not forget:
        print(*describe_caches(diurna.list_caches()), sep="\n")


def _start_workers(study: Path, scheduler: str | None) -> None:
    """Before the library is imported, so that the workers import it meanwhile. A count of folders must do for now."""
    if scheduler is None and len(list(study.glob("recordings/*"))) >= MANY_PEOPLE:
        start_workers()


def main() -> None:
    collect_garbage_seldom()
    log.addHandler(StandardErrorHandler())
    log.setLevel(logging.INFO)
    try:
        with explaining_machine_faults():
            app()
    except DiurnaError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}. Check that it is there and that you may use it, and run the command again.")
    finally:
        end_idle_workers()
