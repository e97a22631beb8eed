"""A study's folder in the cache: where it is, and whose data it holds.

What is made from everyone, such as an encoder, goes into a shared folder. When someone leaves, a new one takes its
place. So whatever a job that still knows them writes can be told from later jobs' work, and deleted at any time.
"""

import os
import re
import shutil
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path

from platformdirs import user_cache_path

from diurna.core.errors import DiurnaError
from diurna.core.locks import Lease, is_leased_from_before, locked
from diurna.core.storage import digest, read_sealed, remove, user_path, write_sealed

LABEL = "label"
LEASES = "leases"

_present = ContextVar("present", default=frozenset[str]())


@dataclass(frozen=True)
class CacheLabel:
    """The study or lone export that a cache was made from, and its people. None has left after `since_ns`.

    A study's data lay in `folder`.
    """

    path: str
    is_study: bool
    people: list[str]
    since_ns: int = 0
    folder: str = ""

    @property
    def shared_folder(self) -> str:
        return f"shared-{self.since_ns}"


def cache_root() -> Path:
    root = user_path(os.environ.get("DIURNA_CACHE") or user_cache_path("diurna", appauthor=False)).resolve()
    if any(path.is_file() for path in (root, *root.parents)):
        raise DiurnaError(f"A file stands where the cache {root} should be. Set DIURNA_CACHE to a folder.")
    return root


def cache_folders() -> list[Path]:
    """DIURNA_CACHE may name a folder that holds other things too."""
    folders = (path for path in cache_root().glob("*") if re.fullmatch("[0-9a-f]{20}", path.name))
    return sorted(path for path in folders if any((path / part).is_dir() for part in ("people", "autoencoder", LEASES)))


def cache_of(study: Path) -> Path:
    """Under DIURNA_CACHE or else the user's cache folder. It may not exist yet."""
    return cache_root() / digest(str(study.resolve()))


def study_cache_folder(study: Path, *other_inputs: Path) -> Path:
    """The study's cache, made readable by the user alone."""
    folder = cache_of(study)
    for place in (study, *other_inputs):
        if folder.is_relative_to(place.resolve()):
            cure = f"Set DIURNA_CACHE to a folder outside {place}."
            raise DiurnaError(f"The cache {folder.parent} lies inside the study. {cure}")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def person_folder(cache: Path, person: str) -> Path:
    return cache / "people" / digest(person)


def read_label(cache: Path) -> CacheLabel | None:
    return CacheLabel(**label) if (label := read_sealed(cache / LABEL)) else None


def shared_folder(cache: Path, people: Iterable[str] = ()) -> Path | None:
    """Where to keep what is made from these people. None if one of them has left, or the cache was deleted."""
    label = read_label(cache)
    return cache / label.shared_folder if label and set(label.people).issuperset(people) else None


@contextmanager
def counting_as_present(people: frozenset[str]) -> Iterator[None]:
    """No job that begins in this block takes these people to have left. They can still be removed by name."""
    token = _present.set(people)
    try:
        yield
    finally:
        _present.reset(token)


def begin_job(cache: Path, label: CacheLabel, find_people: Callable[[], set[str]]) -> tuple[Lease, Path]:
    """The job's lease and shared folder. Whoever has left the study leaves the cache too.

    Someone whom the job lacks may have joined since it opened the study, or be left out by its own settings. So they
    have left only if `find_people` lacks them too, and they are not counted as present.
    """
    with locked(cache / "lock"):
        if lacking := set((read_label(cache) or label).people).difference(label.people):
            staying = lacking if lacking <= _present.get() else lacking & (find_people() | _present.get())
            label = replace(label, people=sorted({*label.people, *staying}))
        label = _relabel(cache, label)
        lease = Lease(cache / LEASES)
    weakref.finalize(lease, _end_job, cache, label)
    return lease, cache / label.shared_folder


def _end_job(cache: Path, own: CacheLabel) -> None:
    """If someone left meanwhile, delete what the job has written of them. A finalizer must wait for no lock."""
    with suppress(OSError):
        # Listed before the label is read, so that none can be newer than that.
        shared = set(cache.glob("shared-*"))
        label = read_label(cache) or replace(own, people=[], since_ns=0)
        if label.since_ns != own.since_ns:
            theirs = [person_folder(cache, person) for person in set(own.people) - set(label.people)]
            for path in (*shared - {cache / label.shared_folder}, *theirs):
                remove(path)


def remove_people(cache: Path, has_left: Callable[[str], bool]) -> bool:
    """With what killed jobs wrote of those who left earlier. False if a running job may write such data again."""
    with locked(cache / "lock"):
        if (label := read_label(cache)) is None:
            return True
        label = _relabel(cache, replace(label, people=[person for person in label.people if not has_left(person)]))
        return not is_leased_from_before(cache / LEASES, label.since_ns)


def _relabel(cache: Path, label: CacheLabel) -> CacheLabel:
    """The label changes last, so that it still names anyone whose removal was interrupted."""
    before = read_label(cache)
    nobody_left = before is not None and set(label.people).issuperset(before.people)
    label = replace(label, since_ns=before.since_ns if before and nobody_left else time.time_ns())
    # A cache with no label may be one that Diurna 0.1.0 left, in which nothing is of use.
    wanted = {digest(person) for person in label.people} if before else set()
    unwanted = [path for path in cache.glob("people/[!.]*/") if path.name not in wanted]
    unwanted += [path for path in cache.glob("*/") if path.name not in ("people", LEASES, label.shared_folder)]
    for path in unwanted:
        # A job that still writes there can make this fail, and deletes the folder itself as it ends.
        shutil.rmtree(path, ignore_errors=is_leased_from_before(cache / LEASES, label.since_ns))
    if label != before:
        write_sealed(label, cache / LABEL)
    (cache / label.shared_folder).mkdir(exist_ok=True)
    return label
