"""A laboratory on a fast clock: the experimenter's calls, the participant's screen in Chromium, and made-up videos."""

import io
import json
import struct
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from PIL import Image

from diurna.service.lab import sessions
from tests.service.accessibility import DESK

FAST_LAB = Path(__file__).with_name("fast_lab.js").read_text(encoding="utf-8")
MORNING_S = 1_709_280_000.0
KEYS = count()


def video(seconds, width):
    """A WebM file that shows one frame, which is that of a WebP picture, every ten seconds."""

    def part(name, *contents):
        content = b"".join(own.to_bytes(4, "big") if isinstance(own, int) else own for own in contents)
        return bytes.fromhex(name) + (1 << 56 | len(content)).to_bytes(8, "big") + content

    Image.new("RGB", (width, 36), "teal").save(picture := io.BytesIO(), "webp")
    frame = part("a3", b"\x81\0\0\x80", picture.getvalue()[20:])
    track = part(
        "ae", part("d7", 1), part("83", 1), part("86", b"V_VP8"), part("e0", part("b0", width), part("ba", 36))
    )
    info = part("1549a966", part("2ad7b1", 1_000_000), part("4489", struct.pack(">d", seconds * 1000)))
    clusters = [part("1f43b675", part("e7", at * 1000), frame) for at in [*range(0, seconds, 10), seconds]]
    return part("1a45dfa3", part("4282", b"webm")) + part("18538067", info, part("1654ae6b", track), *clusters)


@dataclass
class Laboratory:
    """`now_s` is the service's time."""

    service: object
    staff: object
    now_s: float = MORNING_S
    contexts: list = field(default_factory=list)

    def put(self, name, content):
        (self.service.study / "lab").mkdir(exist_ok=True)
        (self.service.study / "lab" / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def put_videos(self, seconds=200):
        self.put("joy.webm", video(seconds, 64))
        self.put("Sadness.WEBM", video(seconds, 48))

    def ask_to_prepare(self, protocol, person, source="strap"):
        self.service.participant(person)
        return self.staff.post("/lab/sessions", data={"protocol": protocol, "person": person, "source": source})

    def prepare(self, protocol, person, source="strap"):
        answer = self.ask_to_prepare(protocol, person, source)
        assert answer.status_code == 303, answer.text
        return int(answer.headers["location"].rpartition("/")[2])

    def state(self, number):
        return self.staff.get(f"/lab/sessions/{number}/state").json()

    def steps(self, number):
        return sessions.progress(self.service.store, sessions.session_numbered(self.service.store, number))

    def paired(self, number):
        """A client with the screen's token."""
        answer = self.service.client().post("/lab/screen/pair", json={"code": self.state(number)["code"]})
        return self.service.client(answer.json()["token"])

    def play(self, number, rr_ms=lambda step: 800.0, rating=lambda step: (5, 5), seen=0, until=None):
        """Send what a screen would, with no browser, up to the beginning of the first step of the kind `until`."""
        screen, events, shown = self.paired(number), [], None
        for at, step in enumerate(screen.get("/lab/screen/session").json()["steps"]):
            events.append(event("begin", at, self.now_s))
            if step["kind"] == until:
                break
            shown = step if step["label"] else shown if step["kind"] == "after" else None
            end_s = self.now_s + (step["seconds"] or (200 if step["video"] else 4))
            while rr_ms and self.now_s < end_s:
                packet = [rr_ms(step) + change for change in (-20, 5, 20, -5)]
                self.now_s += sum(packet) / 1000
                events.append(event("beats", at, self.now_s, rr_ms=packet, touches_skin=True))
            self.now_s = max(self.now_s, end_s)
            if step["kind"] in ("before", "after"):
                valence, arousal = rating(shown)
                events.append(event("rating", at, self.now_s, valence=valence, arousal=arousal))
            events += [event("seen", at, self.now_s, percent=seen)] * (step["kind"] == "seen")
            events.append(event("end", at, self.now_s))
        for first in range(0, len(events), 500):
            send(screen, *events[first : first + 500]).raise_for_status()
        return screen

    def new_page(self, browser):
        self.contexts.append(browser.new_context(viewport=DESK, reduced_motion="reduce"))
        # However slow the machine, no request is given up.
        self.contexts[-1].add_init_script("AbortSignal.timeout = () => new AbortController().signal")
        self.contexts[-1].set_default_timeout(300_000)
        return self.contexts[-1].new_page()

    def experimenter(self, browser, path):
        page = self.new_page(browser)
        cookie = {"name": "diurna_session", "value": self.staff.cookies["diurna_session"], "url": self.service.url}
        page.context.add_cookies([cookie])
        page.goto(self.service.url + path)
        return page

    def screen(self, browser, number, page=None, **plan):
        page = page or self.new_page(browser)
        plan = {"rr_ms": 850, "has_bluetooth": True, "acts": True, "seen": 0} | plan
        page.add_init_script(f"{FAST_LAB}\nlab.plan = {json.dumps(plan)};")
        screen = Screen(self, page)
        page.on("pageerror", lambda error: screen.errors.append(error))
        page.goto(f"{self.service.url}/lab/screen#code={self.state(number)['code']}")
        return screen


@dataclass
class Screen:
    lab: Laboratory
    page: object
    errors: list = field(default_factory=list)

    def advance(self, seconds):
        """Gives the kind of step that is shown. The service's clock goes first, as it would for a slow request."""
        self.lab.now_s += seconds
        return self.page.evaluate("ms => lab.advance(ms)", seconds * 1000)

    def start(self, has_strap=True):
        self.page.wait_for_selector("#start")
        self.advance(0)  # A request that is under way would otherwise see the clocks apart.
        if has_strap:
            self.page.click("#connect")
        self.advance(3)
        self.page.click("#start")

    def until(self, kind, stride_s=60):
        assert any(self.advance(stride_s) == kind for _ in range(400)), self.page.inner_text("main")

    def finish(self):
        self.until("debriefing")
        self.advance(3), self.advance(3), self.advance(3)
        assert "All is saved" in self.page.inner_text("main")
        assert not self.errors


def event(kind, step, time_s, **values):
    return {"key": str(next(KEYS)), "kind": kind, "step": step, "time_s": time_s, **values}


def send(screen, *events):
    return screen.post("/lab/screen/events", json={"events": events})
