"""The commands that collect a study. The service is imported only once one of them runs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from diurna.cli.shared import Assignments, StudyFolder, finish, given_settings
from diurna.core.errors import DiurnaError
from diurna.core.progress import log

if TYPE_CHECKING:
    from diurna.service.store import Store

app = typer.Typer()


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
    finish([], out)


@app.command()
def restore(
    backup: Annotated[Path, typer.Argument(metavar="BACKUP", help="A folder that 'backup' wrote.")], study: StudyFolder
) -> None:
    """Put a backup into a study. What the service held is moved aside, and its withdrawals still hold."""
    from diurna.service.backup import restore

    if moved := restore(backup, study):
        finish([f"The data from before are in {moved}. Delete that soon, since no withdrawal reaches it."], study)
    else:
        finish(["Repeat any withdrawal, revocation or change of staff that came after this backup."], study)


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


@contextmanager
def _store(study: Path, assignments: list[str] | None = None, *, only_if_served: bool = False) -> Iterator["Store"]:
    from diurna.service.database import explaining_failures
    from diurna.service.store import Store

    with (
        Store(study, given_settings(assignments), only_if_served=only_if_served) as store,
        explaining_failures(store.database_file),
    ):
        yield store
