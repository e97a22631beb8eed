"""The service under a cohort's uploads, on loopback: `python -m benchmarks.service [--people N]`.

Each person sends three days of simulated bursts, 90 s in every 5 minutes, while ratings are posted at a steady rate.
The same requests then go to a bare endpoint on the same web server, which only writes and syncs the body.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

PEOPLE, SENDERS, RATINGS_A_SECOND = 3443, 16, 20
BURSTS, BURST_MS, BURST_EVERY = 3 * 24 * 12, 90_000, timedelta(minutes=5)
START = datetime.fromisoformat("2024-03-01T00:00:00+01:00")
# The service looks for repeats only within a person, so people can share bodies, and the client stays light.
DIFFERENT_BODIES = 8
LOOK_EVERY_S = 0.25


def bursts_body(seed: int) -> bytes:
    beats_ms = np.random.default_rng(seed).normal(820, 50, (BURSTS, 200)).round().astype(int)
    bursts = [
        {"start": (START + number * BURST_EVERY).isoformat(), "rr_ms": own[own.cumsum() <= BURST_MS].tolist()}
        for number, own in enumerate(beats_ms)
    ]
    return json.dumps({"bursts": bursts}).encode()


async def post(port: int, route: str, token: str, body: bytes) -> None:
    """On a connection of its own, as from a phone. An HTTP library would take as much processor time as the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST /api/v1/{route} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n"
    writer.writelines([f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode(), body])
    answer = await reader.read()
    writer.close()
    if not (answer.startswith(b"HTTP/1.1 200") and b'"new":true' in answer):
        raise RuntimeError(f"It was not stored: {answer[:500]!r}")


def family(server: psutil.Process) -> tuple[float, float]:
    """The memory in MB, and the processor time so far in seconds, of the server and all its processes."""
    memory_mb = used_s = 0.0
    for process in [server, *server.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            memory_mb += process.memory_info().rss / 1e6
            used_s += sum(process.cpu_times()[:4])
    return memory_mb, used_s


async def load(server: psutil.Process, port: int, tokens: list[str], bodies: list[bytes], senders: int) -> dict:
    uploads, latencies_ms, memory_mb = zip(tokens, cycle(bodies)), [], []

    async def send_bursts() -> None:
        for token, body in uploads:
            await post(port, "beats", token, body)

    async def rate(number: int, due_s: float) -> None:
        body = {"time": (START + timedelta(seconds=number)).isoformat(), "answers": {"stress": number % 100}}
        await post(port, "reports", tokens[number % len(tokens)], json.dumps(body).encode())
        latencies_ms.append(1000 * (time.perf_counter() - due_s))

    async def keep_rating() -> None:
        """A slow answer does not put off the next rating, and each is timed from when it was due."""
        for number in count():
            due_s = began_s + number / RATINGS_A_SECOND
            await asyncio.sleep(due_s - time.perf_counter())
            group.create_task(rate(number, due_s))

    async def watch_memory() -> None:
        while True:
            memory_mb.append((await asyncio.to_thread(family, server))[0])
            await asyncio.sleep(LOOK_EVERY_S)

    used_before_s, began_s = family(server)[1], time.perf_counter()
    async with asyncio.TaskGroup() as group:
        meanwhile = [group.create_task(keep_rating()), group.create_task(watch_memory())]
        await asyncio.gather(*(send_bursts() for _ in range(senders)))
        total_s = time.perf_counter() - began_s
        for task in meanwhile:
            task.cancel()
    last_mb, used_s = family(server)
    return {
        "total_s": total_s,
        "peak_memory_mb": max([*memory_mb, last_mb]),
        "processor_ms_an_upload": 1000 * (used_s - used_before_s) / len(tokens),
        "ratings": len(latencies_ms),
        "rating_median_ms": float(np.median(latencies_ms)),
        "rating_99th_percentile_ms": float(np.percentile(latencies_ms, 99)),
    }


@contextmanager
def started(*arguments: object, cache: Path) -> Iterator[tuple[psutil.Process, int]]:
    """A server that prints its address, once it answers."""
    import httpx

    command, environment = [sys.executable, "-m", *map(str, arguments)], os.environ | {"DIURNA_CACHE": str(cache)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())[1])
            httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False, timeout=120).raise_for_status()
            yield psutil.Process(process.pid), port
        finally:
            process.terminate()


def serve_bare(folder: Path) -> None:
    import socket

    import uvicorn
    from fastapi import FastAPI, Request
    from fastapi.concurrency import run_in_threadpool

    app = FastAPI()
    app.get("/health")(lambda: {})

    def write(body: bytes) -> None:
        with (folder / uuid.uuid4().hex).open("wb") as file:
            file.write(body)
            file.flush()
            os.fsync(file.fileno())

    @app.post("/api/v1/{route}")
    async def take(request: Request) -> dict[str, bool]:
        await run_in_threadpool(write, await request.body())
        return {"new": True}

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, http="h11", log_level="warning")).run([listener])


def measure(people: int, senders: int) -> dict:
    from diurna.service import enrolment
    from diurna.service.store import Store

    bodies = [bursts_body(seed) for seed in range(DIFFERENT_BODIES)]
    with TemporaryDirectory() as temporary:
        study, bare, cache = (Path(temporary, name) for name in ("study", "bare", "cache"))
        study.mkdir(), bare.mkdir()
        (study / "study.toml").write_text('timezone = "Europe/Berlin"\n', encoding="utf-8")
        with Store(study) as store:
            tokens = [own["token"] for own in enrolment.enrol(store, [f"p{n}" for n in range(people)]).values()]
        with started("diurna", "serve", study, "--port", 0, cache=cache) as server:
            ours = asyncio.run(load(*server, tokens, bodies, senders))
        with started("benchmarks.service", "--bare", bare, cache=cache) as server:
            theirs = asyncio.run(load(*server, tokens, bodies, senders))
    setting = {"people": people, "senders": senders, "upload_mb": len(bodies[0]) / 1e6}
    return setting | {"diurna": ours, "bare": theirs, "share_of_bare_rate": theirs["total_s"] / ours["total_s"]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=PEOPLE)
    parser.add_argument("--senders", type=int, default=SENDERS, help="how many upload at the same time")
    parser.add_argument("--bare", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.bare:
        serve_bare(options.bare)
    else:
        print(json.dumps(measure(options.people, options.senders), indent=2))
