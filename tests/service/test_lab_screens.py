"""Both screens of the laboratory in Chromium, on a fast clock and with an emulated strap."""

import io

import pandas as pd
import pytest
from PIL import Image

import diurna
from tests.service.accessibility import accessibility_faults

PEOPLE = {"p1": 760, "p2": 850, "p3": 940, "p4": 1040}
SHORT = """
title = "<b>Short</b>"
task = "arousal"
debriefing = "<img src=x> Goodbye."
words.welcome_title = "<i>Hallo</i>"
blocks = [{ kind = "%s", label = "aroused", %s }]
"""


def test_both_protocols_lead_to_a_model_that_finds_the_planted_response(lab, browser, tmp_path):
    lab.put_videos()
    for person, rr_ms in PEOPLE.items():
        for protocol in ("arousal", "affective_states"):
            number = lab.prepare(protocol, person)
            screen = lab.screen(browser, number, rr_ms=rr_ms, seen=50 if person == "p4" else 10)
            screen.start()
            screen.finish()
            screen.page.close()
            steps = lab.steps(number)
            timed = [
                (own.end_s - own.start_s, own.step.seconds or 200)
                for own in steps
                if own.step.seconds or own.step.video
            ]
            assert all(abs(took_s - planned_s) < 0.1 for took_s, planned_s in timed)
            assert 0 < lab.now_s - steps[-1].end_s < 70  # on the service's clock, though the browser's says 1970
            assert not any(own.interruptions for own in steps)

    quick = {"affect": {"models": ["linear"], "features": ["core"]}}
    results = diurna.run(lab.service.study, tmp_path / "out", quick)
    study, affect = results.features.study, results.affect
    lengths_s = (study.segments["end"] - study.segments["start"]).dt.total_seconds().round(1)
    assert lengths_s.groupby([study.segments["task"], study.segments["label"]]).agg(list).to_dict() == {
        ("arousal", "aroused"): [300] * 4,
        ("arousal", "neutral"): [300] * 4,
        ("valence", "joy"): [200] * 3,
        ("valence", "neutral"): [600] * 3,
        ("valence", "sadness"): [200] * 3,
    }
    assert all(affect.metrics[task]["norms"]["individual"]["auc"]["value"] > 0.9 for task in ("arousal", "valence"))
    assert (tmp_path / "out" / "model").is_dir()

    changes = {(own.label, own.measure): own for own in affect.manipulation.changes if own.expected}
    planted_bpm = sum(60_000 / (0.8 * rr_ms) - 60_000 / rr_ms for rr_ms in PEOPLE.values()) / 4
    assert {key: own.estimate.value for key, own in changes.items()} == pytest.approx(
        {
            ("aroused", "arousal"): 4,
            ("aroused", "heart_rate"): planted_bpm,
            ("joy", "valence"): 3,
            ("sadness", "valence"): -3,
        },
        abs=0.3,
    )
    assert {own.outcome for own in changes.values()} == {"as intended"}
    rests = affect.manipulation.blocks.groupby("person")["rest_bpm"].mean()
    assert (60_000 / rests).to_dict() == pytest.approx(PEOPLE, rel=0.005)  # 1/1000 s for 1/1024 s would be 2.4% off
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "heart rate rose as intended" in report
    assert "3 blocks because the person had seen over 10% of a video before" in report

    trials = pd.read_csv(io.StringIO(lab.staff.get("/lab/trials.csv").text)).query("step == 'arithmetic'")
    mistakes = (trials["answer"] != trials["solution"]).groupby(trials["person"])
    assert mistakes.mean().between(0.55, 0.8).all()
    assert trials["reward"].tolist() == pytest.approx((20 - 0.1 * mistakes.cumsum()).tolist())


SIMULATE = """async ([seconds, growth, accuracy, spread, practice]) => {
  const { adapt, makeSum } = await import("/static/lab/sums.js");
  let seed = 1;
  Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const normal = () => Math.sqrt(-2 * Math.log(Math.random())) * Math.cos(2 * Math.PI * Math.random());
  const time_s = (level) => seconds * growth ** (level - 2) * Math.exp(spread * normal());
  return Array.from({ length: 40 }, () => {
    const [tried, trials] = [[1, 2, 3].map(() => ({ took_s: practice * time_s(2) })), []];
    for (let now_s = 0; now_s < 300; ) {
      const [{ level, limit_s }, solution] = [adapt(tried, trials), 1];
      const took_s = time_s(level);
      trials.push({ level, limit_s, solution, answer: took_s > limit_s ? null : Number(Math.random() < accuracy) });
      now_s += Math.min(took_s, limit_s) + 0.6;
    }
    return trials.filter((trial) => trial.answer === 1).length / trials.length;
  });
}"""


@pytest.fixture
def modules(service, browser):
    """A page that can import the screen's modules."""
    with browser.new_page() as page:
        page.goto(f"{service.url}/docs")
        yield page


def test_people_from_slow_to_very_quick_all_end_with_20_to_45_percent_right(modules):
    for seconds in (0.4, 0.8, 1.5, 3, 6, 12):
        for growth, accuracy, spread, practice in ((1.5, 0.95, 0.3, 1), (1.1, 1, 0.1, 2), (1.8, 0.75, 0.5, 0.6)):
            shares = modules.evaluate(SIMULATE, [seconds, growth, accuracy, spread, practice])
            assert 0.2 <= min(shares) <= max(shares) <= 0.45, (seconds, growth)


def test_sums_are_right_and_no_digit_is_worth_guessing(modules):
    make = """async (level) => {
      const { makeSum } = await import("/static/lab/sums.js");
      return Array.from({ length: 500 }, () => makeSum(level));
    }"""
    for level in range(1, 6):
        sums = pd.DataFrame(modules.evaluate(make, level))
        assert sums["question"].str.replace("×", "*").str.replace("−", "-").map(eval).equals(sums["solution"])
        assert set(sums["solution"]) == set(range(10))
        assert sums["solution"].value_counts().max() < 100


def test_packets_are_read_as_the_specification_says(modules):
    read = """async (bytes) =>
      (await import("/static/lab/measurement.js")).readMeasurement(new DataView(Uint8Array.from(bytes).buffer))"""
    for packet, rr_ms, touches_skin in [
        ("16 38 0004 0003", [1000, 750], True),
        ("1f 3800 e803 0002", [500], True),
        ("14 38 0004", [1000], False),
        ("12 38 0004 07", [1000], True),
        ("08 38 0004", [], True),
    ]:
        assert modules.evaluate(read, list(bytes.fromhex(packet))) == {"rr_ms": rr_ms, "touches_skin": touches_skin}


def in_a_block(lab, browser, kind="arithmetic", length="seconds = 300", source="strap", **plan):
    lab.put("short.toml", SHORT % (kind, length))
    number = lab.prepare("short", "ada", source)
    screen = lab.screen(browser, number, **plan)
    screen.start(has_strap=source == "strap")
    screen.until(kind, 5)
    screen.advance(100)
    return number, screen


def beats_sent(lab):
    return lab.service.store.rows("SELECT count(*) FROM lab_events WHERE kind = 'beats'")[0][0]


def outcome(lab):
    """The lengths of the segments, and the notes on blocks."""
    study = diurna.open_study(lab.service.study)
    spans = [] if study.segments is None else (study.segments["end"] - study.segments["start"]).dt.total_seconds()
    return list(spans), [(note.action, note.reason) for note in study.notes if note.unit == "block"]


def test_a_lost_connection_loses_nothing(lab, browser):
    number, screen = in_a_block(lab, browser)
    screen.advance(1)
    before = beats_sent(lab)
    screen.page.context.set_offline(True)
    screen.advance(50)
    assert "does not answer" in lab.state(number)["problem"]
    screen.page.context.set_offline(False)
    screen.advance(2), screen.advance(1)
    assert beats_sent(lab) - before == pytest.approx(53, abs=1)
    screen.finish()
    assert outcome(lab) == (
        [pytest.approx(300, abs=0.1)],
        [("noted", "interrupted by a lost connection, and kept whole")],
    )


def test_a_reload_keeps_what_was_unsent_and_goes_on_with_the_block(lab, browser):
    number, screen = in_a_block(lab, browser, remembers_straps=True)
    unsent, reward = (
        screen.page.evaluate("JSON.parse(localStorage['diurna-lab-outbox']).length"),
        screen.page.inner_text(".reward"),
    )
    stored = lab.service.store.rows("SELECT count(*) FROM lab_events")[0][0]
    screen.page.reload()
    screen.start(has_strap=False)  # The strap is found again with no click.
    assert "waits for you to press Go on" in lab.state(number)["problem"]
    assert unsent > 100
    assert lab.service.store.rows("SELECT count(*) FROM lab_events")[0][0] >= stored + unsent
    assert screen.page.inner_text(".reward") == reward != "Your reward\n20.00"
    screen.finish()
    [block] = (own for own in lab.steps(number) if own.step.label)
    assert block.end_s - block.start_s == pytest.approx(300, abs=0.1)
    assert outcome(lab) == ([pytest.approx(102, abs=4)], [("repaired", "interrupted by a reload, and cut short there")])


def test_a_screen_that_was_replaced_hands_in_its_beats_and_keeps_the_debriefing_back(lab, browser):
    number, first = in_a_block(lab, browser)
    first.advance(1)
    before = beats_sent(lab)
    first.page.context.set_offline(True)
    first.advance(50)
    lab.staff.post(f"/lab/sessions/{number}/code")
    lab.paired(number)
    first.page.context.set_offline(False)
    first.until("moved", 2)
    assert beats_sent(lab) - before == pytest.approx(50, abs=2)
    assert "Goodbye" not in first.page.inner_text("main")


def test_with_no_strap_a_block_counts_up_to_a_crash(lab, browser):
    number, first = in_a_block(lab, browser, "blank", source="recorder")
    first.advance(1)
    lab.staff.post(f"/lab/sessions/{number}/code")
    second = lab.screen(browser, number)
    second.start(has_strap=False)
    [block] = (own for own in lab.steps(number) if own.step.label)
    assert block.disturbed_s - block.start_s == pytest.approx(101, abs=6)


@pytest.mark.parametrize("cause", ["a hidden tab", "a video that paused", "a jump of the clock"])
def test_a_disturbed_block_is_cut_short(lab, browser, cause):
    lab.put_videos(300)
    _, screen = in_a_block(lab, browser, "video", 'video = "joy"')
    if cause == "a hidden tab":
        hide = "(value) => Object.defineProperty(document, 'hidden', { value, configurable: true })"
        screen.page.evaluate(f"({hide})(true); document.dispatchEvent(new Event('visibilitychange')); ({hide})(false)")
    elif cause == "a video that paused":
        screen.page.evaluate("""new Promise((resolve) => {
          document.querySelector("video").addEventListener("pause", () => resolve());
          document.querySelector("video").pause();
        })""")
    else:
        lab.now_s += 30  # The computer slept, and its monotonic clock with it.
        screen.advance(1)
    screen.finish()
    assert outcome(lab) == ([pytest.approx(103, abs=4)], [("repaired", f"interrupted by {cause}, and cut short there")])


def test_the_experimenter_is_told_when_the_strap_drops_and_it_reconnects(lab, browser):
    number, screen = in_a_block(lab, browser, "blank")
    screen.advance(1)
    monitor = lab.experimenter(browser, f"/lab/sessions/{number}")
    monitor.wait_for_selector("#rate:has-text('bpm')")
    assert (monitor.inner_text("h1"), monitor.inner_text("#stage")) == ("<b>Short</b>: ada", "Blank screen")
    assert lab.state(number)["signal"]["rate_bpm"] == pytest.approx(60_000 / 850, abs=3)
    assert lab.state(number)["signal"]["quality"] > 0.9
    assert monitor.is_hidden("#problem")
    assert accessibility_faults(monitor) == []

    screen.page.evaluate("lab.isInRange = false; lab.drop()")
    screen.advance(10)
    monitor.wait_for_selector("#problem:has-text('dropped out')")
    screen.page.evaluate("lab.isInRange = true")
    screen.advance(50), screen.advance(1)
    monitor.wait_for_selector("#problem", state="hidden")
    assert screen.page.evaluate("lab.connections") == 2

    monitor.on("dialog", lambda dialog: dialog.accept())
    monitor.click("#stop")
    monitor.wait_for_selector("#stage:has-text('Stopped by the experimenter')")
    screen.finish()
    assert outcome(lab) == ([], [("dropped", "in the laboratory, the session was stopped")])


def test_the_stop_button_leads_to_the_debriefing(lab, browser):
    number, screen = in_a_block(lab, browser)
    screen.page.click("#stop")
    screen.finish()
    assert "<img src=x> Goodbye." in screen.page.inner_text("main")
    assert lab.state(number)["stage"] == "Stopped by the participant"
    screen.page.click("text=Set up the next session")
    screen.page.fill("#code", lab.state(lab.prepare("arousal", "bo"))["code"])
    screen.page.press("#code", "Enter")
    screen.page.wait_for_selector("#connect")
    screen.page.click("#stop")
    assert screen.advance(0) == "called-off"
    assert outcome(lab) == ([], [("dropped", "in the laboratory, the session was stopped")])


def test_what_would_fail_is_said_before_the_start(lab, browser):
    lab.put("joy.mp4", b"no video"), lab.put("sadness.mp4", b"no video")
    cases = [("arousal", False, "has no Bluetooth"), ("affective_states", True, "cannot play the video")]
    for protocol, has_bluetooth, words in cases:
        number = lab.prepare(protocol, "ada")
        screen = lab.screen(browser, number, has_bluetooth=has_bluetooth)
        screen.page.wait_for_selector(f"#problem:has-text('{words}')")
        screen.advance(0), screen.advance(2)
        assert screen.page.is_disabled("#start")
        assert words in lab.state(number)["problem"]
    screen.page.add_init_script("Object.defineProperty(window, 'isSecureContext', { value: false })")
    screen.page.reload()
    assert screen.page.inner_text("h1") == "This screen needs https"


def test_the_screen_does_not_start_while_staff_are_signed_in_there(lab, browser):
    number = lab.prepare("arousal", "ada")
    screen = lab.screen(browser, number, lab.experimenter(browser, "/docs"))
    assert screen.page.request.get(f"{lab.service.url}/lab/sessions/1/state").status == 200
    screen.page.click("#sign-out")
    screen.page.wait_for_selector("#start")
    assert screen.page.request.get(f"{lab.service.url}/lab/sessions/1/state").status == 401


def test_a_study_supplies_its_own_words_and_pictures(lab, browser):
    lab.put("short.toml", SHORT % ("blank", "seconds = 5"))
    for point in range(1, 10):
        Image.new("L", (point, 10)).save(picture := io.BytesIO(), "png")
        lab.put(f"valence-{point}.png", picture.getvalue())
    screen = lab.screen(browser, lab.prepare("short", "ada", "recorder"), acts=False, has_bluetooth=False)
    screen.start(has_strap=False)
    assert screen.page.inner_text("h1") == "<i>Hallo</i>"
    screen.page.click(".go")
    second_click = "(radio) => radio.dispatchEvent(new MouseEvent('click', { detail: 2, cancelable: true }))"
    screen.page.eval_on_selector("[name=arousal]", second_click)
    assert screen.page.locator(":checked").count() == 0
    widths = "images => Promise.all(images.map((image) => image.decode().then(() => image.naturalWidth)))"
    assert screen.page.eval_on_selector_all(".points img", widths) == list(range(1, 10))
    assert screen.page.locator(".points svg").count() == 9


def test_the_rehearsal_is_labelled_accessible_and_enters_no_result(lab, browser):
    lab.service.participant("ada")
    start = lab.experimenter(browser, "/lab")
    assert accessibility_faults(start) == []
    start.click("text=Rehearse")
    start.wait_for_url("**/lab/sessions/1")
    assert "Simulated strap" in start.inner_text("h1")
    screen = lab.screen(browser, 1, start.context.new_page(), has_bluetooth=False)
    start.close()
    screen.start(has_strap=False)
    assert "simulated strap" in screen.page.inner_text("header")
    for kind in ("before", "arithmetic"):
        screen.page.evaluate("kind => lab.plan.wait_at = kind", kind)
        screen.until(kind, 10)
        assert screen.page.is_visible("#stop")
        screen.page.evaluate("() => { window.setTimeout = lab.realTimeout }")
        assert accessibility_faults(screen.page) == []
        screen.page.evaluate("() => { window.setTimeout = lab.fastTimeout }")
    screen.finish()
    assert sum(own.step.seconds or 0 for own in lab.steps(1)) == 120
    assert outcome(lab) == ([], [])
    assert lab.service.store.rows("SELECT * FROM uploads") == []
