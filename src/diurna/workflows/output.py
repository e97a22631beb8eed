"""Output folders. Results replace the last ones only once complete, and never a file that is not ours."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from diurna.core.errors import DiurnaError, working_on
from diurna.core.locks import locked
from diurna.core.storage import read_json, remove, user_path, write_json

# Holds the list of the files that we wrote, and results that are still being written.
WORK_FOLDER = ".diurna"
LISTING = "files.json"


@contextmanager
def output_folder(
    out: str | Path, command: str, names: Iterable[str], inputs: Iterable[Path] = (), *, keep_earlier: bool = False
) -> Iterator[Path]:
    """Yield an empty draft folder, whose files move into `out` if the block ends well.

    `names` are the files and folders that the command may write, so that a clash shows before the work starts.
    With `keep_earlier`, the new files join the last results.
    """
    out = user_path(out)
    refuse_inside(out, inputs)
    if out.exists() and not out.is_dir():
        raise DiurnaError(f"{out} is a file. Name a folder for the results.")
    work = out / WORK_FOLDER
    work.mkdir(parents=True, exist_ok=True)
    with working_on(out), locked(work / "lock"):
        _move_in(out)
        earlier = _read_listing(work)
        if earlier.get("command", command) != command:
            raise DiurnaError(f"{out} holds the results of 'diurna {earlier['command']}'. Name another folder.")
        ours = set(earlier.get("files", []))
        _refuse_clashes(out, set(names) - {name.split("/")[0] for name in ours})

        draft = work / "draft"
        remove(draft)
        (draft / "files").mkdir(parents=True)
        try:
            yield draft / "files"
            files = _files_in(draft / "files")
            _refuse_clashes(out, set(files) - ours)
            write_json(
                {"command": command, "files": sorted({*files, *ours}) if keep_earlier else files}, draft / LISTING
            )
            draft.rename(work / "complete")
        finally:
            remove(draft)
        _move_in(out)


def refuse_inside(out: Path, inputs: Iterable[Path]) -> None:
    for source in inputs:
        if out.resolve().is_relative_to(source.resolve()):
            raise DiurnaError(f"{out} lies in {source}, and Diurna never writes into its input. Name a place outside.")


def _move_in(out: Path) -> None:
    """Move complete results into place. If a kill interrupts these few renames, the next run finishes them."""
    work = out / WORK_FOLDER
    complete = work / "complete"
    if _read_listing(complete):
        for name in _files_in(complete / "files"):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (complete / "files" / name).replace(out / name)
        stale = set(_read_listing(work).get("files", [])) - set(_read_listing(complete)["files"])
        for name in stale & set(_files_in(out) if stale else []):
            (out / name).unlink()
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):
                    (out / folder).rmdir()
        (complete / LISTING).replace(work / LISTING)
    remove(complete)


def _read_listing(folder: Path) -> dict[str, Any]:
    """With a damaged listing no file counts as ours, so none is replaced."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        return dict(read_json(folder / LISTING))
    return {}


def _files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _refuse_clashes(out: Path, names: set[str]) -> None:
    for name in sorted(names):
        if (out / name).exists():
            raise DiurnaError(
                f"{out / name} is not from Diurna, and would be replaced. Move it or name another folder."
            )
