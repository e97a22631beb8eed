"""A real service in a thread of the test's own process, and clients for it."""

import re
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import httpx
from fastapi import FastAPI

from diurna.service import accounts, enrolment
from diurna.service.server import background_work, listening
from diurna.service.store import Store

SETTINGS = """
timezone = "Europe/Berlin"
[ratings.stress]
range = [0, 100]
bad = "high"
[ratings.headache]
yes_no = true
[service]
help_text = "Call the study's doctor."
"""
PASSWORD = "a long enough password"
TIME = "2024-03-01T21:00:00+01:00"
STEPS = b"time,steps\n2024-03-01 09:00,12\n2024-03-01 09:01,30\n"


@dataclass
class Service:
    """Every client is a new one. `links` has the token and link of everyone whom `participant` enrolled."""

    store: Store
    app: FastAPI
    url: str
    closing: ExitStack
    links: dict = field(default_factory=dict)

    @property
    def study(self):
        return self.store.study

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self.closing.enter_context(new_client(self.url, headers))

    def participant(self, person):
        if person not in self.links:
            self.links |= enrolment.enrol(self.store, [person])
        return self.client(self.links[person]["token"])

    def person(self, person):
        return enrolment.person_named(self.store, person)

    def staff(self, name="nurse"):
        """Signed in, and with the CSRF header."""
        accounts.set_password(self.store, name, PASSWORD)
        client = self.client()
        answer = client.post("/staff/sign-in", data={"name": name, "password": PASSWORD})
        token = re.search("diurna_session=(.*?);", answer.headers["set-cookie"])[1]
        client.headers["X-CSRF-Token"] = accounts.session_with_token(self.store, token).csrf
        return client


def new_client(url, headers=None):
    # By default both ends give up an idle connection after 5 s, so the server could close it under a request.
    limits = httpx.Limits(keepalive_expiry=1)
    # Loading the system's certificates would take most of a test's time, and plain HTTP needs none.
    return httpx.Client(base_url=url, headers=headers, limits=limits, trust_env=False, verify=False, timeout=120)


@contextmanager
def running(study, *, background=False):
    """With `background`, uploads are checked and the other jobs run, as under `diurna serve`."""
    with ExitStack() as stack:
        store = stack.enter_context(Store(study))
        server, listener, url = stack.enter_context(listening(store, "127.0.0.1", 0))
        if background:
            stack.enter_context(background_work(store))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        yield Service(store, server.config.app, url, stack)


def rate(client, time=TIME, **answers):
    return client.post("/api/v1/reports", json={"time": time, "answers": answers})


def phq9(client, items, time=TIME):
    return client.post("/api/v1/assessments", json={"time": time, "instrument": "phq9", "items": items})


def send_file(client, name="steps.csv", content=STEPS):
    return client.post("/api/v1/recordings", params={"name": name}, content=content)


def send_bursts(client, *bursts):
    return client.post("/api/v1/beats", json={"bursts": [{"start": start, "rr_ms": rr} for start, rr in bursts]})


def send_everything(service, person, stress):
    client = service.participant(person)
    sent = rate(client, stress=stress), phq9(client, [1] * 9), send_file(client, f"{person}/steps.csv")
    assert all(answer.is_success for answer in (*sent, send_bursts(client, (TIME, [812, 790]))))
    return client


def holding(folder, content):
    """The files that have these bytes. The lock and SQLite's index of its log are left alone."""
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.endswith(("-shm", ".lock")))
    return [path.name for path in files if content in path.read_bytes()]


def wait_until(is_so):
    for _ in range(12_000):
        if is_so():
            return
        time.sleep(0.01)
    raise TimeoutError
