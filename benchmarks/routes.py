"""Each route and command of the service, and its work in the background, on a small study and on a large one.

Usage: python -m benchmarks.routes [--people N] [--files N] [background | commands | routes ...]

The small study has 50 people, and the large one 3,443. Everyone has 90 days of made-up answers and audit rows, and
every tenth has had a laboratory session. The first 50 have uploaded a file every third day, and the requests about one
person are theirs. The others have only their latest 2 files, which keeps a run to about 2 minutes of processor time.
The routes open none of those, so for them the database lists all 30 of everyone's.

The files are tiny, so this times what each file costs, and benchmarks/scale.py what each sample costs. A route's
processor time includes the client's, which `GET /health` shows. What concerns one person should not grow with the
study.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from fastapi.routing import iter_route_contexts

from benchmarks.service import started
from diurna.service import accounts, enrolment, rights
from diurna.service.lab import sessions
from diurna.service.lab.beats import file_waiting_beats
from diurna.service.server import listening
from diurna.service.store import Person, Store
from diurna.service.team import analyses
from diurna.service.team.findings import keep_findings

FEW_PEOPLE, PEOPLE, DAYS, UPLOAD_EVERY_DAYS, LATEST_FILES, REPEATS = 50, 3443, 90, 3, 2, 3
# About as many as upload between two counts of wear.
UPLOADERS = 12
DAY_S, PASSWORD, STEPS = 86_400, "a long enough password", "time,steps\n2024-03-01 09:00,12\n2024-03-01 09:01,{}\n"
SETTINGS = 'timezone = "Europe/Berlin"\n[ratings.stress]\nrange = [0, 100]\n'
PROTOCOL = """title = "Video"
task = "valence"
debriefing = "Thank you."
blocks = [{ kind = "video", label = "joy", video = "joy" }]"""
# Each takes a row of `days` for each person, or a row of `ticks` for each laboratory session.
FILLING = """
INSERT INTO answers (person, kind, given, given_s, content, received_s)
SELECT number, 'ratings', iso, time_s, json_object('stress', (number * day) % 101), time_s FROM days CROSS JOIN people;
INSERT INTO answers (person, kind, given, given_s, content, received_s)
SELECT number, 'phq9', iso, time_s, json_array(1, 0, 2, 1, 0, 0, 1, 0, (number + day) % 20 = 0), time_s
FROM days CROSS JOIN people WHERE day % 14 = 0;
INSERT INTO audit (time_s, actor, action, about)
SELECT time_s, 'nurse', 'viewed their page', number FROM days CROSS JOIN people WHERE day % 2;
INSERT INTO compliance
SELECT number, NULL, number % 24, 12, 14, 12 / 14.0, NULL, NULL, number % 24 < 12, 0, '[]' FROM people;
INSERT INTO forecasts SELECT number, '2024-03-01', 'stress', 50, 40, 60, '' FROM people;
INSERT INTO screenings SELECT number, '2024-03-01', 'a PHQ-9 of 10 or more', 0.2, number % 5 = 0, '' FROM people;
INSERT INTO alerts SELECT number, '2024-03-01', 'Silent device', '2024-02-27', '' FROM people WHERE number % 4 = 0;
INSERT INTO lab_events (session, key, step, kind, time_s, content)
SELECT id, tick, step, kind, created_s + tick - 1000, content FROM lab_sessions CROSS JOIN ticks;
UPDATE lab_sessions SET contact_s = created_s;
UPDATE people SET enrolled_s = (SELECT min(time_s) FROM days), email = id || '@example.org'
"""
LISTING_UPLOADS = f"""
INSERT OR IGNORE INTO uploads
    (person, name, path, sha256, size_bytes, received_s, status, reason, format, first_s, last_s)
SELECT number, file, file, sha256, 500, time_s, iif((number + day) % 200, 'read', 'unreadable'), '', 'bursts', time_s,
    time_s + 60 FROM days CROSS JOIN people WHERE file IS NOT NULL AND (number <= {FEW_PEOPLE} OR day >= ?)"""


def iso(time_s):
    return datetime.fromtimestamp(round(time_s), UTC).isoformat()


def bursts(time_s):
    return {"bursts": [{"start": iso(time_s), "rr_ms": [790, 810, 830, 800] * 25}]}


def fill(store, people, latest_files):
    """Writes the rows directly, and gives each person's token and link. People share their files, by hard links."""
    links = list(enrolment.enrol(store, [f"p{number}" for number in range(1, people + 1)]).values())
    accounts.set_password(store, "nurse", PASSWORD)
    for number in range(1, people + 1, 10):
        last = sessions.prepare(store, "arousal", Person(number, f"p{number}"), "strap", "nurse")
    days, ticks, latest_from_day = [], [], DAYS - latest_files * UPLOAD_EVERY_DAYS
    for day in range(DAYS):
        time_s, file = round(time.time()) - (DAYS - day) * DAY_S, f"{day}.bursts.json"
        content = json.dumps(bursts(time_s)).encode()
        days.append(
            (day, iso(time_s), time_s, None if day % UPLOAD_EVERY_DAYS else file, hashlib.sha256(content).hexdigest())
        )
        if not day % UPLOAD_EVERY_DAYS:
            (store.folder_of(1) / file).write_bytes(content)
            for number in range(2, 1 + (people if day >= latest_from_day else FEW_PEOPLE)):
                (store.folder_of(number) / file).hardlink_to(store.folder_of(1) / file)
    trial = {"question": "1 + 1", "solution": 2, "answer": 2, "level": 1, "took_s": 2, "limit_s": 3, "reward": 1}
    for step, own in enumerate(json.loads(sessions.session_numbered(store, last)["steps"])):
        beats = [("beats", {"rr_ms": [800], "touches_skin": True})] * int(own["seconds"] or 5)
        events = [("begin", {}), *beats, *[("trial", trial)] * 80 * (own["kind"] == "arithmetic"), ("end", {})]
        ticks += [(len(ticks) + at, step, kind, json.dumps(values)) for at, (kind, values) in enumerate(events)]
    with store.writing() as database:
        database.execute("CREATE TEMP TABLE days (day, iso, time_s, file, sha256)")
        database.execute("CREATE TEMP TABLE ticks (tick, step, kind, content)")
        database.executemany("INSERT INTO days VALUES (?, ?, ?, ?, ?)", days)
        database.executemany("INSERT INTO ticks VALUES (?, ?, ?, ?)", ticks)
        for statement in FILLING.split(";"):
            database.execute(statement)
        database.execute(LISTING_UPLOADS, [latest_from_day])
    return links


class Service:
    """A filled study that is served on loopback. Its methods give the parts of a request, and are not timed."""

    def __init__(self, folder, people, latest_files, stack):
        self.folder, self.study = folder, folder / "study"
        (self.study / "lab").mkdir(parents=True)
        for name, text in {"study.toml": SETTINGS, "lab/video.toml": PROTOCOL, "lab/joy.webm": "video"}.items():
            (self.study / name).write_text(text, encoding="utf-8")
        self.store = stack.enter_context(Store(self.study))
        server, listener, self.url = stack.enter_context(listening(self.store, "127.0.0.1", 0))
        self.links = fill(self.store, people, latest_files)
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        self.app, self.client = server.config.app, stack.enter_context(httpx.Client(trust_env=False, timeout=600))
        self.signed_in = self.sign_in()

    def sign_in(self):
        token = accounts.sign_in(self.store, "nurse", PASSWORD)
        return {
            "Cookie": f"diurna_session={token}",
            "X-CSRF-Token": accounts.session_with_token(self.store, token).csrf,
        }

    def staff(self, number=1, **parts):
        return {"headers": self.signed_in, "number": number, **parts}

    def person(self, number, **parts):
        return {"headers": {"Authorization": f"Bearer {self.links[number - 1]['token']}"}, **parts}

    def code(self, session=1):
        with self.store.writing() as database:
            sessions.issue_code(database, session)
        return sessions.session_numbered(self.store, session)["code"]

    def screen(self, session=1, **parts):
        return {"headers": {"Authorization": f"Bearer {sessions.pair(self.store, self.code(session))}"}, **parts}

    def new_session(self, protocol="arousal"):
        """With a device that records on its own, whose marker is noted."""
        number = sessions.prepare(self.store, protocol, Person(2, "p2"), "recorder", "nurse")
        with self.store.writing() as database:
            database.execute("UPDATE lab_sessions SET marker_s = created_s WHERE id = ?", [number])
        return number


def packet(key):
    return {
        "key": f"new {key}",
        "kind": "beats",
        "step": 1,
        "time_s": time.time(),
        "rr_ms": [800],
        "touches_skin": True,
    }


PUBLIC = ["/", "/health", "/docs", "/openapi.json", "/offline.js", "/static/base.css", "/staff/sign-in", "/lab/screen"]
OF_STAFF = [
    *("/staff", "/staff/news", "/staff/people", "/staff/item9", "/staff/alerts", "/staff/uploads", "/staff/audit"),
    *("/staff/enrol", "/staff/people/{number}", "/lab", "/lab/sessions/{number}", "/lab/sessions/{number}/state"),
]
# Each gives the parts of the `turn`th request, from 1. What can be done to a person only once has people of its own.
ROUTES = {
    **{f"GET {path}": lambda own, turn: {} for path in PUBLIC},
    **{f"GET {path}": lambda own, turn: own.staff() for path in OF_STAFF},
    **{f"GET /api/v1/{path}": lambda own, turn: own.person(turn) for path in ("me", "me/data", "recordings")},
    "POST /api/v1/consent": lambda own, turn: own.person(turn, json={"time": iso(time.time())}),
    "POST /api/v1/reports": lambda own, turn: own.person(
        turn, json={"time": iso(time.time()), "answers": {"stress": 4}}
    ),
    "POST /api/v1/assessments": lambda own, turn: own.person(
        turn, json={"time": iso(time.time()), "instrument": "phq9", "items": [1] * 9}
    ),
    "POST /api/v1/beats": lambda own, turn: own.person(turn, json=bursts(time.time())),
    "POST /api/v1/recordings": lambda own, turn: own.person(turn, params={"name": "a.csv"}, content=STEPS.format(1)),
    "POST /staff/sign-in": lambda own, turn: {"data": {"name": "nurse", "password": PASSWORD}},
    "POST /staff/sign-out": lambda own, turn: {"headers": own.sign_in()},
    "POST /staff/update": lambda own, turn: own.staff(),
    "POST /staff/item9/{answer}/handled": lambda own, turn: own.staff(turn),
    "POST /staff/enrol": lambda own, turn: own.staff(data={"people": "\n".join(f"n{turn}-{at}" for at in range(20))}),
    "POST /staff/people/{number}/email": lambda own, turn: own.staff(turn, data={"email": "new@example.org"}),
    "POST /staff/people/{number}/reissue": lambda own, turn: own.staff(10 + turn),
    "POST /staff/people/{number}/revoke": lambda own, turn: own.staff(10 + turn),
    "GET /lab/{table}.csv": lambda own, turn: own.staff("trials"),
    "POST /lab/sessions": lambda own, turn: own.staff(data={"protocol": "arousal", "person": f"p{turn}"}),
    "POST /lab/sessions/{number}/code": lambda own, turn: own.staff(),
    "POST /lab/sessions/{number}/marker": lambda own, turn: own.staff(own.new_session(), json={"time_s": time.time()}),
    "POST /lab/sessions/{number}/device-time": lambda own, turn: own.staff(own.new_session(), json={"typed": iso(2e9)}),
    "POST /lab/sessions/{number}/files": lambda own, turn: own.staff(
        own.new_session(), params={"name": "a.csv"}, content=STEPS.format(1)
    ),
    "POST /lab/screen/pair": lambda own, turn: {"json": {"code": own.code()}},
    "GET /lab/screen/session": lambda own, turn: own.screen(),
    "GET /lab/screen/file": lambda own, turn: own.screen(own.new_session("video"), params={"name": "joy"}),
    "POST /lab/screen/events": lambda own, turn: own.screen(json={"events": [packet(turn)]}),
    "POST /lab/screen/sign-out": lambda own, turn: own.screen(),
    "POST /lab/sessions/{number}/stop": lambda own, turn: own.staff(turn),
    "DELETE /api/v1/me": lambda own, turn: own.person(20 + turn),
    "POST /staff/people/{number}/withdraw": lambda own, turn: own.staff(30 + turn, data={"sure": f"p{30 + turn}"}),
}


def timed(work):
    """The processor time of this process and those that it started, and the time on the clock, in ms."""

    def now():
        return time.process_time() + sum(os.times()[2:4]), time.perf_counter()

    before = now()
    work()
    return tuple(1000 * (after - start) for start, after in zip(before, now(), strict=True))


def routes(own):
    served = {
        f"{method} {route.path}" for route in iter_route_contexts(own.app.routes) for method in route.methods or ()
    }
    if missing := {name for name in served if not name.startswith("HEAD")} - set(ROUTES):
        sys.exit(f"Each route needs a case in ROUTES: {', '.join(sorted(missing))}.")

    with own.store.writing() as database:
        database.execute(LISTING_UPLOADS, [0])

    def send(request):
        if (answer := own.client.send(request)).is_error:
            sys.exit(f"{request.url.path} gave {answer.status_code}: {answer.text[-2000:]}")

    for name, case in ROUTES.items():
        (method, path), times = name.split(), []
        for turn in range(1, REPEATS + 1):
            parts = case(own, turn)
            path_now = path.format_map(dict.fromkeys(("number", "answer", "table"), parts.pop("number", None)))
            times.append(timed(partial(send, httpx.Request(method, own.url + path_now, **parts))))
        yield name, min(times)


def commands(own):
    """Each is a whole process, imports included."""
    (export := own.folder / "export").mkdir()
    for number in range(100):
        (export / f"{number}.csv").write_text(STEPS.format(number))
    lines = {
        "enrol": [own.study, "newcomer"],
        "staff add": [own.study, "doctor"],
        "staff list": [own.study],
        "staff remove": [own.study, "doctor"],
        "upload": [export, "--link", f"{own.url}/#token={own.links[40]['token']}"],
        "withdraw": [own.study, "p41", "--yes"],
        "backup": [own.study, "-o", own.folder / "backup"],
        "restore": [own.folder / "backup", own.folder / "restored"],
    }
    for name, rest in lines.items():
        command = [sys.executable, "-m", "diurna", *name.split(), *map(str, rest)]
        run = partial(subprocess.run, command, input=PASSWORD, text=True, check=True, stdout=subprocess.DEVNULL)
        yield f"diurna {name}", timed(run)

    def start_and_stop():
        options = "--port", 0, "--set", "service.public_url=https://study.example.org"
        with started("diurna", "serve", own.folder / "restored", *options, cache=own.folder / "cache"):
            pass

    yield "diurna serve, to start and stop", timed(start_and_stop)


def background(own):
    def count_wear():
        keep_findings(own.store, "compliance", analyses.compliance(own.study, {}))

    yield "finishing withdrawals", timed(partial(rights.finish_withdrawals, own.store))
    yield "filing the laboratory's beats", timed(partial(file_waiting_beats, own.store))
    yield "reading item 9", timed(partial(analyses.item9, own.study, {}))
    yield "counting wear, from an empty cache", timed(count_wear)
    for number in range(1, UPLOADERS + 1):
        own.client.post(f"{own.url}/api/v1/beats", **own.person(number, json=bursts(time.time()))).raise_for_status()
    yield f"counting wear after {UPLOADERS} uploads", timed(count_wear)


@contextmanager
def serving(people, latest_files):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        os.environ.update(DIURNA_CACHE=str(folder / "cache"), DIURNA_JOBS="1")
        yield Service(folder, people, latest_files, stack)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (background, commands, routes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=PEOPLE, help=f"in the large study, at least {FEW_PEOPLE}")
    parser.add_argument(
        "--files", type=int, default=LATEST_FILES, help=f"of each after the first {FEW_PEOPLE}, up to 30"
    )
    parser.add_argument("parts", nargs="*", default=parts)
    options = parser.parse_args()
    # The routes come last, since they list uploads that have no file.
    chosen = [part for name, part in parts.items() if name in options.parts]
    with serving(FEW_PEOPLE, options.files) as service:
        small = {name: used_ms for part in chosen for name, (used_ms, _) in part(service)}
    print(f"{'processor time, ms':42}{FEW_PEOPLE:>6} people{options.people:>6} people  growth  on the clock")
    with serving(options.people, options.files) as service:
        for name, (used_ms, clock_ms) in (row for part in chosen for row in part(service)):
            print(
                f"{name:42}{small[name]:13,.1f}{used_ms:13,.1f}{used_ms / small[name]:8.1f}{clock_ms:14,.1f}",
                flush=True,
            )
