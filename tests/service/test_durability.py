"""Killed at any moment, or with a full disk, the service loses nothing that it acknowledged and keeps nothing twice."""

import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

import httpx
import psutil
import pytest

from diurna.service import enrolment
from diurna.service.store import Store
from tests.service.running import SETTINGS, new_client

PEOPLE = ("ada", "bob", "cy")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals, mounts and limits")


class Sending(NamedTuple):
    """`kept` is what the store must then hold for the person: a file's bytes, or an answer's time and content."""

    person: str
    route: str
    body: bytes
    kept: object


def sendings(count, seed):
    chance = random.Random(seed)
    for number in range(count):
        person, when = chance.choice(PEOPLE), f"2024-03-01T{number // 60:02}:{number % 60:02}:00+01:00"
        if number % 4 == 0:
            # Names repeat with other bytes, and some files are too large to be written in one step.
            body = chance.randbytes(1_500_000 if number % 20 == 0 else 30_000)
            yield Sending(person, f"recordings?name=export/{number % 3}.bin", body, body)
        elif number % 4 == 1:
            body = json.dumps({"bursts": [{"start": when, "rr_ms": chance.choices(range(700, 900), k=100)}]}).encode()
            yield Sending(person, "beats", body, body)
        elif number % 4 == 2:
            answers = {"stress": float(chance.randrange(101))}
            body = json.dumps({"time": when, "answers": answers}).encode()
            yield Sending(person, "reports", body, (when, json.dumps(answers)))
        else:
            items = chance.choices(range(4), k=9)
            body = json.dumps({"time": when, "instrument": "phq9", "items": items}).encode()
            yield Sending(person, "assessments", body, (when, json.dumps(items)))


def new_study(study):
    study.mkdir()
    (study / "study.toml").write_text(SETTINGS)
    with Store(study) as store:
        return {person: own["token"] for person, own in enrolment.enrol(store, PEOPLE).items()}


@contextmanager
def served(study, tokens):
    """`diurna serve` and a function that sends to it, and gives the answer or None. It ends with SIGKILL."""

    def send(own):
        with suppress(httpx.TransportError):
            headers = {"Authorization": f"Bearer {tokens[own.person]}"}
            return client.post(f"/api/v1/{own.route}", content=own.body, headers=headers)

    command = [sys.executable, "-m", "diurna", "serve", study, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            with new_client(url) as client:
                assert client.get("/health").is_success
                yield server, send
        finally:
            children = psutil.Process(server.pid).children(recursive=True) if server.poll() is None else []
            server.kill()
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()


def kept(study):
    """Each person with each thing that has a row. It is read-only, so it leaves recovery to the next server."""
    folder = study / "service_data"
    with closing(sqlite3.connect(f"{(folder / 'service.db').as_uri()}?mode=ro", uri=True)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        answers = database.execute("SELECT people.id, given, content FROM answers JOIN people ON person = number")
        files = database.execute("SELECT people.id, number, path FROM uploads JOIN people ON person = number")
        return [(person, (given, content)) for person, given, content in answers] + [
            (person, (folder / "files" / str(number) / path).read_bytes()) for person, number, path in files
        ]


def missing(study, acknowledged):
    there = set(kept(study))
    return [own.route for own in acknowledged if (own.person, own.kept) not in there]


def assert_sending_again_leaves_each_once(study, send, everything, acknowledged):
    with ThreadPoolExecutor(6) as pool:
        is_new = {own: answer.json()["new"] for own, answer in zip(everything, pool.map(send, everything), strict=True)}
    assert not any(is_new[own] for own in acknowledged)
    files = [path for path in (study / "service_data" / "files").rglob("*") if path.is_file()]
    assert (missing(study, everything), len(kept(study))) == ([], len(everything))
    assert len(files) == sum(isinstance(own.kept, bytes) for own in everything)
    assert not list((study / "service_data" / "incoming").iterdir())


def send_until_killed(server, send, pending, answers_before, delay_s):
    """Gives those that were acknowledged, and how many were under way at the kill."""
    acknowledged, begun, is_time = [], [], threading.Event()

    def attempt(own):
        begun.append(own)
        if (answer := send(own)) is not None:
            acknowledged.append(own if answer.is_success else answer)
        if len(acknowledged) >= answers_before:
            is_time.set()

    with ThreadPoolExecutor(8) as pool:
        pool.map(attempt, pending)
        assert is_time.wait(120)
        time.sleep(delay_s)
        under_way = len(begun) - len(acknowledged)
        server.kill()
    return acknowledged, under_way


def test_killed_under_load_it_has_all_that_it_acknowledged_once(tmp_path):
    tokens, chance = new_study(study := tmp_path / "study"), random.Random(0)
    everything, acknowledged, cut_short = list(sendings(240, seed=1)), [], 0
    for _ in range(4):
        pending = [own for own in everything if own not in acknowledged]
        with served(study, tokens) as (server, send):
            moment = chance.randint(5, 25), chance.uniform(0, 0.004)
            answered, under_way = send_until_killed(server, send, pending + acknowledged, *moment)
        acknowledged, cut_short = acknowledged + answered, cut_short + under_way
        assert missing(study, acknowledged) == []
    assert cut_short
    with served(study, tokens) as (_, send):
        assert_sending_again_leaves_each_once(study, send, everything, acknowledged)


@pytest.fixture
def small_disk(tmp_path):
    """Its folder, or None where this user may not mount one."""
    (disk := tmp_path / "disk").mkdir()
    mounting = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mounting, capture_output=True).returncode:
        yield None
    else:
        yield disk
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_with_a_full_disk_it_refuses_and_goes_on_once_there_is_room(small_disk, tmp_path):
    tokens, everything = new_study(study := (small_disk or tmp_path) / "study"), list(sendings(120, seed=2))

    def leave_room(server, size_bytes):
        if not small_disk:
            limit = psutil.RLIM_INFINITY if size_bytes is None else size_bytes
            psutil.Process(server.pid).rlimit(psutil.RLIMIT_FSIZE, (limit, psutil.RLIM_INFINITY))
        elif size_bytes is None:
            os.truncate(small_disk / "ballast", 0)
        else:
            (small_disk / "ballast").write_bytes(bytes(shutil.disk_usage(small_disk).free - size_bytes))

    with served(study, tokens) as (server, send):
        leave_room(server, 400_000)
        with ThreadPoolExecutor(4) as pool:
            codes = {
                own: answer.status_code for own, answer in zip(everything, pool.map(send, everything), strict=True)
            }
        acknowledged = [own for own, code in codes.items() if code == 200]
        # SQLite takes a limit on a file's size for a fault of the disk.
        assert {200, 507} <= set(codes.values()) <= {200, 507, *[503] * (not small_disk)}
        assert {"reports", "beats"} <= {own.route for own in everything if own not in acknowledged}
        assert (missing(study, acknowledged), len(kept(study))) == ([], len(acknowledged))
        leave_room(server, None)
        assert_sending_again_leaves_each_once(study, send, everything, acknowledged)
