"""Progress on standard error: bars in a terminal or a notebook, and elsewhere a line in the log now and then."""

import logging
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from diurna.core.wording import describe_duration, listed

Item = TypeVar("Item")

LINE_EVERY_S = 15.0
ANNOUNCE_FROM_S = 30.0
# A part of a job is worth naming, and shortening, from this share of its time.
LARGE_SHARE = 0.2

log = logging.getLogger("diurna")
# Bars from two processes would draw over each other.
bars_allowed = True


@dataclass(eq=False)
class Step:
    description: str
    total: int | None
    done: int = 0
    began_s: float = field(default_factory=time.monotonic)

    def __str__(self) -> str:
        if not self.total:
            return self.description
        words = f"{self.description}, {self.done:,} of {self.total:,} done"
        # The first item also pays for imports and compilation, so alone it says little about the rest.
        if 1 < self.done < self.total:
            left_s = (time.monotonic() - self.began_s) * (self.total / self.done - 1)
            words += f" (about {describe_duration(left_s)} more for this step)"
        return words


class Cost(NamedTuple):
    """A part of a job, about how long it takes, and what the user can do to shorten it."""

    part: str
    seconds: float
    cure: str = ""


class StandardErrorHandler(logging.StreamHandler[Any]):
    """A progress bar replaces `sys.stderr` while it shows, to put lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


class _OpenSteps(threading.local):
    """A thread's steps, from the whole job down to the innermost loop."""

    def __init__(self) -> None:
        self.steps: list[Step] = []


_open = _OpenSteps()


@contextmanager
def step(description: str, total: int | None = None) -> Iterator[Step]:
    """Name a job or a part of one, as a block or a decorator. The log's lines say which steps are under way."""
    steps, own, ended = _open.steps, Step(description, total), threading.Event()
    steps.append(own)
    try:
        if len(steps) == 1 and not _shows_bars():
            threading.Thread(target=_log_lines, args=(steps, own, ended), daemon=True).start()
        yield own
    finally:
        ended.set()
        # A loop that an error has cut short ends only with the traceback, which may be kept. Its step goes now.
        if own in steps:
            del steps[steps.index(own) :]


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` as a step that counts them."""
    total = len(items) if isinstance(items, Sized) else total
    with step(description, total) as counted:
        for item in _under_bar(items, description, total) if _shows_bars() else items:
            yield item
            counted.done += 1


def current_job() -> Step | None:
    """This thread's outermost step."""
    return next(iter(_open.steps), None)


def announce(job: str, costs: Sequence[Cost]) -> None:
    """Say how long a long job will take. That is a warning if a setting makes it long, and the cure comes with it."""
    if (total_s := sum(cost.seconds for cost in costs)) < ANNOUNCE_FROM_S:
        return
    by_part = defaultdict[str, float](float)
    for cost in costs:
        by_part[cost.part] += cost.seconds
    large = [part for part, seconds in by_part.items() if seconds >= LARGE_SHARE * total_s]
    cures = dict.fromkeys(cost.cure for cost in costs if cost.part in large and cost.cure)
    words = f"{job} takes about {describe_duration(total_s)}, or less with several cores or an earlier run's cache."
    if large and len(by_part) > 1:
        words += f" The largest {'parts are' if large[1:] else 'part is'} {listed(large)}."
    if cures:
        # A full stop would be copied along with a command's options.
        stop = "" if "--set" in list(cures)[-1] else "."
        words += f" To shorten it, press Ctrl-C and {'; '.join(cures)}{stop}"
    log.log(logging.WARNING if cures else logging.INFO, "%s", words)


def _shows_bars() -> bool:
    return bars_allowed and ("ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty()))


def _under_bar(items: Iterable[Item], description: str, total: int | None) -> Iterator[Item]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not (console.is_terminal or console.is_jupyter)) as bar:
        yield from bar.track(items, total=total, description=escape(description))


def _log_lines(steps: list[Step], job: Step, ended: threading.Event) -> None:
    while not ended.wait(LINE_EVERY_S):
        minutes, seconds = divmod(round(time.monotonic() - job.began_s), 60)
        log.info("[%d:%02d] %s", minutes, seconds, " > ".join(map(str, steps.copy())))
