"""A copy of all that the service keeps, made while it runs, and the way back."""

import hashlib
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from diurna.core.errors import DiurnaError
from diurna.core.storage import written_whole
from diurna.service.database import connect
from diurna.service.store import COMMAND_LINE, Store, sync
from diurna.study.received import DATABASE, FILES, FOLDER
from diurna.study.study_file import data_folder, settings_file, study_settings
from diurna.workflows.output import refuse_inside


def back_up(store: Store, out: Path) -> None:
    """Write a new folder with study.toml and the service's data. It appears only once it is whole and checked."""
    refuse_inside(out, [store.folder.parent])
    if out.exists():
        raise DiurnaError(f"{out} exists already. Give each backup a new folder.")
    store.audit(COMMAND_LINE, "made a backup")
    out.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(out) as draft:
        draft.mkdir(mode=0o700)
        shutil.copyfile(settings_file(store.study), draft / "study.toml")
        _copy(store.folder, draft / FOLDER)
        sync(draft / "study.toml")
        sync(draft)
    sync(out.parent)


def restore(backup: Path, study: Path) -> None:
    """Put a backup's data into a study that has none. One with no study.toml gets the backup's."""
    if not (backup / FOLDER / DATABASE).is_file():
        raise DiurnaError(f"{backup} is no backup. Name a folder that 'diurna backup' wrote.")
    if not settings_file(study).exists():
        settings_file(study).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(backup / "study.toml", settings_file(study))
    target = data_folder(study, study_settings(study, {})) / FOLDER
    if target.exists():
        raise DiurnaError(f"{target} is there, and is never replaced. Stop the service, and move it away first.")
    with written_whole(target) as draft:
        _copy(backup / FOLDER, draft)
    sync(target.parent)


def _copy(source: Path, target: Path) -> None:
    """The database comes first. Files never change and precede their rows, so all that it names can then be copied."""
    target.mkdir(mode=0o700)
    (target / FILES).mkdir()
    with closing(connect(source / DATABASE)) as original, closing(connect(target / DATABASE)) as copy:
        try:
            original.backup(copy)
            [verdict] = copy.execute("PRAGMA integrity_check(1)").fetchone()
        except sqlite3.Error as error:
            verdict = str(error)
        if verdict != "ok":
            raise DiurnaError(f"{source / DATABASE} could not be copied whole: {verdict}.")
        copy.execute("DELETE FROM sessions")
        for [number] in copy.execute("SELECT number FROM people"):
            (target / FILES / str(number)).mkdir()
        for number, path, sha256 in copy.execute("SELECT person, path, sha256 FROM uploads"):
            _copy_file(source / FILES / str(number) / path, target / FILES / str(number) / path, sha256)
    for path in [*target.rglob("*"), target]:
        sync(path)


def _copy_file(source: Path, target: Path, sha256: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    with target.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
            raise DiurnaError(f"{source} is not as it was uploaded. Take that file from another backup.")
