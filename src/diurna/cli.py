"""The command line: parse, one call, print. The library is imported only once a command runs."""

import gc
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import diurna
from diurna.core.errors import DiurnaError, explaining_machine_faults
from diurna.core.memory import collect_garbage_seldom, pausing_garbage_collection
from diurna.core.parallel import start_workers
from diurna.core.progress import StandardErrorHandler, log
from diurna.core.workers import end_idle_workers

if TYPE_CHECKING:
    from diurna.service.store import Store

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

AnyInput = Annotated[
    Path, typer.Argument(metavar="PATH", help="A file, an export, a study folder or its settings file.")
]
StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="A study folder, or its settings file.")]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="The model folder that 'run' wrote.")]
Out = Annotated[Path, typer.Option("-o", "--out", help="The folder for the results.")]
Preset = Annotated[str | None, typer.Option(help="'paper' for the published methods and settings.")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same results.")]
Timezone = Annotated[str | None, typer.Option(help="The local zone, such as America/Chicago.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any setting of study.toml. May be repeated.")
]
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
    settings = _settings(assignments, preset=preset, seed=seed)
    if serve:
        from diurna.service.demo import serve_demo

        serve_demo(out, port, settings, people=people, days=days, effect=effect)
        return
    start_workers("diurna.tasks.affect.run", "sklearn.tree")
    out = out or Path("diurna-demo")
    _finish(diurna.demo(out, settings, people=people, days=days, effect=effect), out / "report.html")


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

    found = diurna.inspect(path, _settings(assignments, timezone=timezone))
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
        tables = diurna.extract_features(path, out, _settings(assignments, timezone=timezone, preset=preset))
    _finish(tables.summary(), out)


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
    settings = _settings(assignments, preset=preset, seed=seed, timezone=timezone)
    results = diurna.run(study, out, settings, scheduler=scheduler)
    _finish(results.summary(), out / "report.html")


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
    settings = _settings(assignments, timezone=timezone)
    predictions = diurna.predict(model, study, out, settings, date=date, scheduler=scheduler)
    _finish(predictions.summary(), out / "report.html")


@app.command()
def compliance(
    study: StudyFolder,
    out: Annotated[Path | None, typer.Option("-o", "--out", help="A folder for everyone's figures.")] = None,
    date: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Judge the days before this one.")] = None,
    timezone: Timezone = None,
    assignments: Assignments = None,
) -> None:
    """Say who is behind the targets for wear and answers, and who must sync."""
    judged = diurna.compliance(study, out, _settings(assignments, timezone=timezone), date=date)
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

    _finish(describe_arousal(diurna.arousal_over_time(path, timezone, out, _settings(assignments))), out)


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
        comparison = diurna.compare(study, plan, out, _settings(assignments, seed=seed))
    _finish(comparison.summary(), out / "report.html")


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
        _finish(diurna.export(model, out, person, exact=exact).summary(), out)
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


@app.command()
def serve(
    study: StudyFolder,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 is any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="Beyond loopback, it needs TLS or a declared proxy.")] = "127.0.0.1",
    assignments: Assignments = None,
) -> None:
    """Collect a study: take uploads and answers, and serve its pages."""
    from diurna.service import server

    with _store(study, assignments) as store:
        server.serve(store, host, port)


@app.command()
def enrol(
    study: StudyFolder,
    people: Annotated[list[str], typer.Argument(metavar="PERSON...", help="Their ids in the study.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    email: Annotated[str | None, typer.Option(help="One new person's address, for reminders.")] = None,
    reissue: Annotated[bool, typer.Option("--reissue", help="Replace the links of people who are enrolled.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Stop their links, and keep their data.")] = False,
    assignments: Assignments = None,
) -> None:
    """Enrol people in the service, and print each one's link. A link is shown only once."""
    from diurna.core.storage import to_json
    from diurna.service import enrolment

    if reissue + revoke + bool(email) > 1 or (email and len(people) > 1):
        raise DiurnaError("Give only one of --reissue, --revoke and --email, and --email for one person at a time.")
    with _store(study, assignments) as store:
        known = [enrolment.person_named(store, person) for person in people if reissue or revoke]
        if revoke:
            enrolment.revoke(store, known)
            print("{}" if as_json else f"Revoked: {', '.join(people)}")
            return
        emails = {people[0]: email} if email else None
        links = enrolment.reissue(store, known) if reissue else enrolment.enrol(store, people, emails=emails)
        if not (as_json or enrolment.known_url(store)):
            log.warning("These links assume port 8000. If you will serve on another, put that in them.")
    print(to_json(links) if as_json else "\n".join(f"{person}\t{own['link']}" for person, own in links.items()))


@app.command()
def upload(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="One person's export, or a single file.")],
    link: Annotated[str, typer.Option(envvar="DIURNA_LINK", prompt=True, hide_input=True, help="That person's link.")],
) -> None:
    """Send a folder's new and changed files to a study's service."""
    from diurna.service.client import upload_folder

    synced = upload_folder(folder, link)
    print(synced.summary())
    if synced.refused:
        raise DiurnaError("\n".join(["These were refused:", *synced.refused]))


@app.command()
def withdraw(
    study: StudyFolder,
    person: Annotated[str, typer.Argument(metavar="PERSON")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Remove a person from the service's files and database, and from the study's caches."""
    from diurna.service import enrolment, rights
    from diurna.service.store import COMMAND_LINE

    with _store(study, only_if_served=True) as store:
        leaving = enrolment.person_named(store, person)
        if rights.has_unhandled_item9(store, leaving):
            print(f"{leaving.id} has an answer above zero to PHQ-9 item 9 that nobody has handled.")
        if not yes:
            typer.confirm(f"Delete all that {leaving.id} has sent?", abort=True)
        if not rights.withdraw(store, leaving, COMMAND_LINE):
            print(rights.STILL_HELD)
    print(f"{leaving.id} has withdrawn. Your own files, earlier results, models and backups are yours to clear.")


@app.command()
def backup(study: StudyFolder, out: Annotated[Path, typer.Option("-o", "--out", help="A new folder.")]) -> None:
    """Copy study.toml and all that the service keeps, also while it runs."""
    from diurna.service.backup import back_up

    with _store(study, only_if_served=True) as store:
        back_up(store, out)
    _finish([], out)


@app.command()
def restore(
    backup: Annotated[Path, typer.Argument(metavar="BACKUP", help="A folder that 'backup' wrote.")], study: StudyFolder
) -> None:
    """Put a backup into a study. What the service held is moved aside, and its withdrawals still hold."""
    from diurna.service.backup import restore

    if moved := restore(backup, study):
        _finish([f"The data from before are in {moved}. Delete that soon, since no withdrawal reaches it."], study)
    else:
        _finish(["Repeat any withdrawal, revocation or change of staff that came after this backup."], study)


staff = typer.Typer(help="The accounts of the study's team.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(staff, name="staff")
AccountName = Annotated[str, typer.Argument(metavar="NAME")]


@staff.command("add")
def add_staff(study: StudyFolder, name: AccountName) -> None:
    """Add an account, or give it a new password. The password is asked for, or read from a pipe."""
    from diurna.service.accounts import set_password

    with _store(study) as store:
        if sys.stdin.isatty():
            password = typer.prompt("Password", hide_input=True, confirmation_prompt=True)
        else:
            password = sys.stdin.readline().rstrip("\r\n")
        set_password(store, name, password)
    print(f"{name} can sign in at /staff.")


@staff.command("remove")
def remove_staff(study: StudyFolder, name: AccountName) -> None:
    """Remove an account, and end its sessions."""
    from diurna.service.accounts import remove_account

    with _store(study) as store:
        remove_account(store, name)
    print(f"Removed: {name}")


@staff.command("list")
def list_staff(study: StudyFolder) -> None:
    """Name the accounts."""
    with _store(study) as store:
        print(*[name for [name] in store.rows("SELECT name FROM staff ORDER BY name")] or ["There are none."], sep="\n")


def _start_workers(study: Path, scheduler: str | None) -> None:
    """Before the library is imported, so that the workers import it meanwhile. A count of folders must do for now."""
    if scheduler is None and len(list(study.glob("recordings/*"))) >= MANY_PEOPLE:
        start_workers()


@contextmanager
def _store(study: Path, assignments: list[str] | None = None, *, only_if_served: bool = False) -> Iterator["Store"]:
    from diurna.service.database import explaining_failures
    from diurna.service.store import Store

    with (
        Store(study, _settings(assignments), only_if_served=only_if_served) as store,
        explaining_failures(store.database_file),
    ):
        yield store


def _settings(assignments: list[str] | None, **options: Any) -> dict[str, Any]:
    from diurna.settings import merge
    from diurna.settings.assignments import read_assignment

    given = {name: value for name, value in options.items() if value is not None}
    return merge(given, *map(read_assignment, assignments or []))


def _finish(sentences: Iterable[str], written: Path) -> None:
    print(*sentences, f"Written: {written}", sep="\n")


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
