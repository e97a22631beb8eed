"""What the benchmarks share: timing beside a peer, timing a process, and running one accuracy script."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from diurna.core.storage import to_json


def best_seconds(
    work: Callable[[], object], budget_s: float = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The shortest of repeated runs. The first counts only if it alone uses up the budget."""
    times = []
    while len(times) < 2 or (sum(times) < budget_s and len(times) < 200):
        start = clock()
        work()
        times.append(clock() - start)
        if times[0] > 5 * budget_s:
            break
    return min(times)


def side_by_side(ours: Callable[[], object], peer: Callable[[], object]) -> dict[str, float]:
    """Warm times of both, and the ratio. Call `ours` once first if it compiles."""
    ours_s, peer_s = best_seconds(ours), best_seconds(peer)
    return {"diurna_s": ours_s, "peer_s": peer_s, "ratio": peer_s / ours_s}


def timed_python(*arguments: object, **environment: str) -> dict[str, float]:
    """A new Python's seconds, and the peak memory of all its processes. `ru_maxrss` would count this one's too."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
            process.wait(0.1)
    assert process.returncode == 0, command
    return {"s": round(time.perf_counter() - start, 2), "peak_mb": round(peak / 1e6)}


def main(measure: Callable[..., dict]) -> None:
    """Print what `measure` returns for the folders on the command line."""
    print(to_json(measure(*map(Path, sys.argv[1:]))))
