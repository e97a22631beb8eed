"""Seeing what the caches hold, and removing a person from all of them."""

import shutil
from contextlib import suppress
from pathlib import Path

import pandas as pd

from diurna.core.errors import explaining_machine_faults
from diurna.core.progress import log
from diurna.study.cache_folder import cache_folders, cache_root, read_label, remove_people


@explaining_machine_faults()
def list_caches() -> pd.DataFrame:
    """List the caches that Diurna keeps for this user.

    Returns
    -------
    pandas.DataFrame
        A row a cache: the `study` or export that it was made from, its `people`, `size_mb` and `folder`. `study` is the
        path at the time, and `exists` says whether that is still there. Diurna 0.1.0 did not record paths or ids, so
        its caches have an empty `study` and no `people`.

    Examples
    --------
    >>> import diurna
    >>> "size_mb" in diurna.list_caches()
    True
    """
    rows = []
    for folder in cache_folders():
        label = read_label(folder)
        study, people = (label.path, label.people) if label else ("", [])
        rows.append((study, bool(study) and Path(study).exists(), people, _size_bytes(folder) / 1e6, folder))
    table = pd.DataFrame(rows, columns=["study", "exists", "people", "size_mb", "folder"])
    return table.sort_values("study", ignore_index=True)


def describe_caches(caches: pd.DataFrame) -> list[str]:
    lines = [f"Caches in {cache_root()}: {len(caches)}."]
    for study, exists, people, size_mb, folder in caches.itertuples(index=False):
        source = f"{study}{'' if exists else ' (moved or deleted)'}, people: {len(people)}" if study else "unknown"
        lines.append(f"{folder.name} {size_mb:9,.1f} MB  {source}")
    return lines


@explaining_machine_faults()
def forget_person(person: str) -> list[str]:
    """Remove the person with this id from every cache, and return what was done, in sentences.

    As in a study's tables, letter case and spaces around the id do not matter.

    The encoders and stored variants of their studies go too, since those were learned from them. So does any cache
    that could hold their data under another name. What is still needed is computed again by the next run.

    Parameters
    ----------
    person : str
        The id, as in the study.

    Returns
    -------
    list of str
        What was removed. The study's own folder, and results that were written from it, are not touched.

    Examples
    --------
    >>> import diurna
    >>> done = diurna.forget_person("someone-who-withdrew")
    """
    done, unnamed = [], 0
    labels = {folder: read_label(folder) for folder in cache_folders()}
    everyone = {name for label in labels.values() if label and label.is_study for name in label.people}
    others = {name for name in everyone if name.strip().casefold() != person.strip(" /").casefold()}
    for folder, label in labels.items():
        if label and label.is_study:
            theirs = set(label.people) - others
            if not remove_people(folder, theirs.__contains__):
                words = "A job still uses the cache of %s, and clears up as it ends. If it is killed, remove %s again."
                log.warning(words, label.path, person)
            for name in theirs:
                done.append(f"Removed {name}, the encoders and the stored variants from the cache of {label.path}.")
        elif not (label and _owner(Path(label.path)) in others):
            shutil.rmtree(folder)
            unnamed += 1
    if not done:
        done.append(f"No study's cache names {person}. Check the spelling, unless they were removed before.")
    if unnamed:
        done.append(f"Removed {unnamed} cache(s) of lone exports or of unknown origin, which may hold their data.")
    return [*done, "Their files and rows in the study, and the results and models made from it, are yours to delete."]


def _owner(export: Path) -> str | None:
    """An export's name says little. Only its place in a person's folder of a study shows whose it is."""
    owners = [path.name for path in (export, *export.parents) if path.parent.name.lower() == "recordings"]
    return owners[0] if len(owners) == 1 else None


def _size_bytes(folder: Path) -> int:
    size = 0
    for path in folder.rglob("*"):
        # A running job's drafts come and go.
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size
