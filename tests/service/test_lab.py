"""The laboratory with no browser: protocols, orders, access, a device's own files, rights and results."""

import io
import json
from collections import Counter
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.report.sentences.manipulation import describe_doubt, describe_manipulation
from diurna.service import backup, rights
from diurna.service.lab.beats import file_waiting_beats
from diurna.service.lab.protocol import Materials
from diurna.service.lab.schedule import lay_out, next_order
from diurna.tasks.affect.manipulation import check_manipulation
from tests.service.laboratory import MORNING_S, event, send
from tests.service.running import holding


def test_the_built_in_protocols_are_the_papers():
    def timed(name, order):
        steps = lay_out(Materials({}).protocol(name), order)
        for at, step in enumerate(steps):
            assert not step.label or (steps[at - 2].kind, steps[at + 1].kind) == ("before", "after")
        return [
            (step.video or step.kind, step.seconds)
            for step in steps
            if step.kind == "practice" or step.seconds or step.video
        ]

    short, long = ("break", 120), ("break", 300)
    assert timed("arousal", (1, 0)) == [("practice", None), short, ("arithmetic", 300), short, ("blank", 300), short]
    assert timed("affective_states", (0, 2, 1)) == [
        ("sitting", 600),
        long,
        ("sadness", None),
        long,
        ("joy", None),
        long,
    ]
    assert timed("affective_states", (1, 0, 2)) == [
        long,
        ("joy", None),
        long,
        ("sitting", 600),
        long,
        ("sadness", None),
        long,
    ]


def test_orders_are_counterbalanced_and_follow_the_seed():
    def orders(seed):
        found = []
        for turn in range(18):
            found.append(next_order(3, found, f"{seed}/{turn}"))
        return found

    assert all(len(set(orders(0)[first : first + 6])) == 6 for first in (0, 6, 12))
    assert set(Counter(place for order in orders(0)[:3] for place in enumerate(order)).values()) == {1}
    assert orders(0) == orders(0) != orders(1)


def test_a_session_that_was_called_off_gives_its_order_back(lab):
    lab.staff.post(f"/lab/sessions/{lab.prepare('arousal', 'ada')}/stop")
    lab.prepare("arousal", "bo"), lab.prepare("arousal", "cy")
    ada, bo, cy = (tuple(row) for row in lab.service.store.rows("SELECT block_order, seed FROM lab_sessions"))
    assert ada == bo
    assert {bo[0], cy[0]} == {"[0, 1]", "[1, 0]"}


def test_double_clicks_withdrawals_and_stops_leave_the_orders_in_balance(lab):
    def orders():
        return [own for [own] in lab.service.store.rows("SELECT block_order FROM lab_sessions WHERE outcome = ''")]

    for person in "abcdef":
        first, _ = lab.prepare("arousal", person), lab.prepare("arousal", person)
    assert (lab.state(first)["stage"], lab.state(first)["code"]) == ("Stopped for a new session", "")
    before = orders()
    assert Counter(before) == {"[0, 1]": 3, "[1, 0]": 3}
    rights.withdraw(lab.service.store, lab.service.person("a"))
    lab.play(number := lab.prepare("arousal", "g"), rr_ms=None, until="break")
    lab.staff.post(f"/lab/sessions/{number}/stop")
    lab.prepare("arousal", "h")
    assert orders() == [*before[1:], before[0]]


def test_a_protocol_is_found_however_its_files_were_saved(lab):
    protocol = (
        'title = "x"\r\ntask = "x"\r\ndebriefing = "x"\r\nblocks = [{kind = "video", label = "x", video = "Glück"}]'
    )
    lab.put("Mein Versuch (2).TOML", f"\ufeff{protocol}"), lab.put("glu\u0308ck.MP4", b"video")
    screen = lab.paired(lab.prepare("mein versuch (2)", "ada"))
    assert screen.get("/lab/screen/file", params={"name": "Glück"}).content == b"video"


def test_nobody_is_shown_a_video_twice(lab):
    lab.put_videos(20)
    lab.play(lab.prepare("affective_states", "ada"), rr_ms=None, until="seen")
    assert "ada has watched the video" in lab.ask_to_prepare("affective_states", "ada").text
    assert lab.prepare("arousal", "ada") < lab.prepare("affective_states", "bo")


def test_a_protocol_that_cannot_run_says_why(lab):
    (lab.service.study / "secret.mp4").write_bytes(b"secret")
    block = 'title = "x"\ntask = "x"\ndebriefing = "x"\n[[blocks]]\nlabel = "x"\n'
    for name, content, words in [
        ("affective_states", "", "There is no video &#39;joy&#39; or &#39;sadness&#39;"),
        ("outside", block + 'kind = "video"\nvideo = "../secret.mp4"', "Name the video without a folder"),
        ("itself", block + 'kind = "video"\nvideo = "itself.toml"', "There is no video"),
        ("endless", block + 'kind = "blank"', "lab/endless.toml: block 1: A blank block needs `seconds`"),
        ("typed", block + 'kind = "blank"\nminutes = 5', "block 1: minutes: There is no such key here. Choose from: k"),
        ("restless", block + 'kind = "blank"\nseconds = 5\nexpect.heart_rate = "up"', "give `break_seconds`"),
        ("arousal", 'words.stopp = "Halt"', "[words] has no &#39;stopp&#39;"),
        ("broken", "title =", "is not valid TOML"),
    ]:
        lab.put(f"{name}.toml", content)
        assert words in lab.staff.get("/lab").text
        refusal = lab.ask_to_prepare(name, "ada")
        assert (refusal.status_code, words in refusal.text) == (422, True)
    assert "There is no protocol" in lab.ask_to_prepare("../study", "ada").text
    lab.put("arousal-1.png", b"")
    assert "The arousal scale needs nine pictures" in lab.ask_to_prepare("rehearsal", "ada").text
    assert lab.service.store.rows("SELECT * FROM lab_sessions") == []


def test_a_code_pairs_one_screen_which_reaches_only_its_session(lab):
    lab.put_videos(20), lab.put("other.mp4", b"other")
    number, stranger = lab.prepare("affective_states", "ada"), lab.service.client()
    code = lab.state(number)["code"]
    typed = {"code": f" {code[:4]} {code[4:]}".lower()}
    screen = lab.service.client(stranger.post("/lab/screen/pair", json=typed).json()["token"])
    assert stranger.post("/lab/screen/pair", json=typed).status_code == 404
    assert "ada" not in screen.get("/lab/screen/session").text.replace("sadness", "")
    statuses = [
        screen.get("/lab/screen/file", params={"name": name}).status_code for name in ("joy", "other", "../study.toml")
    ]
    assert statuses == [200, 404, 404]
    assert {screen.get(path).status_code for path in ("/lab", "/lab/sessions/1/state", "/api/v1/recordings")} == {401}

    lab.staff.post(f"/lab/sessions/{number}/code")
    code, lab.now_s = lab.state(number)["code"], lab.now_s + 16 * 60
    assert stranger.post("/lab/screen/pair", json={"code": code}).status_code == 404
    lab.staff.post(f"/lab/sessions/{number}/code")
    assert (send(lab.paired(number)).json()["has_moved"], send(screen).json()["has_moved"]) == (False, True)
    assert screen.get("/lab/screen/session").status_code == 401
    send(screen, event("stop", 0, lab.now_s - 1), event("beats", 0, lab.now_s + 1, rr_ms=[800.0], touches_skin=True))
    assert lab.service.store.rows("SELECT * FROM lab_events") == []


def test_events_are_checked_and_stored_once(lab):
    screen, begin = lab.paired(lab.prepare("arousal", "ada")), event("begin", 0, MORNING_S)
    for wrong in (
        event("end", 99, MORNING_S),
        event("end", 0, 5.0),
        event("rating", 0, MORNING_S, valence=10, arousal=1),
    ):
        assert send(screen, begin, wrong).status_code == 422
    assert lab.service.store.rows("SELECT * FROM lab_events") == []
    assert send(screen, begin).is_success
    assert send(screen, begin).is_success
    assert len(lab.service.store.rows("SELECT * FROM lab_events")) == 1


def test_a_forgotten_session_is_stopped_at_the_limit(lab, monkeypatch):
    monkeypatch.setattr("diurna.service.lab.events.MOST_EVENTS", 2)
    screen = lab.paired(lab.prepare("rehearsal", "ada"))
    packets = [event("beats", 0, MORNING_S, rr_ms=[800.0], touches_skin=True) for _ in range(3)]
    assert [send(screen, packet).json()["has_ended"] for packet in packets] == [False, False, True]


def test_a_poor_signal_is_told_apart_from_a_good_one(lab):
    number = lab.prepare("arousal", "ada")
    screen = lab.paired(number)
    for intervals, touches_skin, words in [
        ([[1000.0]] * 40, True, ""),
        ([[1000.0], [400.0, 600.0]] * 20, True, "The signal is poor"),
        ([[]] * 8, True, "The strap is sending no R-R intervals"),
        ([[1000.0]] * 2, False, "The strap has lost contact with the skin"),
    ]:
        packets = [
            event("beats", 0, lab.now_s + at, rr_ms=own, touches_skin=touches_skin)
            for at, own in enumerate(intervals, 1)
        ]
        lab.now_s += len(packets)
        send(screen, event("begin", 0, MORNING_S), *packets)
        assert lab.state(number)["problem"].partition(".")[0] == words


def recorded(lab):
    features = diurna.build_features(diurna.open_study(lab.service.study))
    return features.person("ada").signals(0, 2**62, ["rr_ms"])["rr_ms"]


def test_the_beats_of_an_abandoned_session_are_kept_whatever_the_watchs_clock(lab):
    lab.play(lab.prepare("arousal", "ada"), until="arithmetic")
    last_s, lab.now_s = lab.now_s, lab.now_s + 61
    file_waiting_beats(lab.service.store), file_waiting_beats(lab.service.store)
    with (lab.service.study / "study.toml").open("a") as settings:
        settings.write("[people.ada]\nclock_shift_minutes = 60")
    beats = recorded(lab)
    assert (beats.values.sum() / 1000, beats.time_ns[-1] / 1e9 - last_s) == pytest.approx(
        (last_s - MORNING_S, 0), abs=0.01
    )
    assert len(lab.service.store.rows("SELECT * FROM uploads")) == 1


@pytest.mark.parametrize("has_tags", [True, False])
def test_a_marker_lines_up_a_device_that_records_on_its_own(lab, has_tags):
    number, ahead_s = lab.prepare("arousal", "ada", "recorder"), 4000.5
    address = f"/lab/sessions/{number}"
    lab.staff.post(f"{address}/marker", json={"time_s": MORNING_S + 10})
    lab.play(number, rr_ms=None)
    with pytest.raises(diurna.DiurnaError, match="the device's clock is not lined up yet"):
        diurna.run(lab.service.study)

    with ZipFile(export := io.BytesIO(), "w") as archive:
        rows = "".join(f"{at}.0,1.0\n" for at in range(1, 1200))
        archive.writestr("IBI.csv", f"{MORNING_S + ahead_s}, IBI\n{rows}")
        archive.writestr("tags.csv", f"{MORNING_S + 10 + ahead_s}\n" * (1 if has_tags else 2))
    assert lab.staff.post(f"{address}/files", params={"name": "../x.zip"}, content=b"x").status_code == 422
    assert lab.staff.post(f"{address}/files", params={"name": "e4.zip"}, content=export.getvalue()).is_success
    if not has_tags:
        assert recorded(lab).time_ns[0] == pytest.approx((MORNING_S + 1 + ahead_s) * 1e9, abs=1e6)
        for unclear in ("10:06:50", "2024-10-27 02:30:00", "2024-03-31 02:30:00"):
            assert lab.staff.post(f"{address}/device-time", json={"typed": unclear}).status_code == 422
        assert lab.staff.post(f"{address}/device-time", json={"typed": "2024-03-01 10:06:50.5"}).is_success
    assert recorded(lab).time_ns[0] == pytest.approx((MORNING_S + 1) * 1e9, abs=1e6)
    assert len(diurna.open_study(lab.service.study).segments) == 2
    assert lab.staff.post(f"{address}/marker", json={"time_s": MORNING_S}).status_code == 422


def test_blocks_join_the_teams_own_segments(lab):
    lab.play(lab.prepare("arousal", "ada"))
    (lab.service.study / "segments.csv").write_text(
        "person,start,end,label\nada,2024-03-02 10:00,2024-03-02 10:05,calm"
    )
    assert diurna.open_study(lab.service.study).segments["task"].tolist() == ["arousal", "arousal", "affect"]


def test_a_video_counts_only_once_it_is_known_to_be_new(lab):
    lab.put_videos(20)
    lab.play(lab.prepare("affective_states", "ada"), rr_ms=None, until="seen")
    blocks = diurna.open_study(lab.service.study).laboratory.blocks
    assert blocks["left_out"].iloc[-1] == "the person did not say whether they had seen the video"


def test_download_backup_and_withdrawal_cover_the_laboratory(lab, tmp_path):
    store, secret = lab.service.store, b"797.125"
    screen = lab.play(lab.prepare("arousal", "ada"), rr_ms=lambda step: 792.125, rating=lambda step: (2, 9))
    lab.play(lab.prepare("arousal", "bo"))
    rights.write_own_data(store, lab.service.person("ada"), own := io.BytesIO())
    with ZipFile(own) as archive:
        events = json.loads(archive.read("laboratory_events.json"))
        assert {row["content"] for row in events if row["kind"] == "rating"} == {'{"valence":2,"arousal":9}'}
        assert any(secret in archive.read(name) for name in archive.namelist() if name.endswith(".bursts.json"))

    backup.back_up(store, tmp_path / "backup")
    backup.restore(tmp_path / "backup", tmp_path / "restored")
    pd.testing.assert_frame_equal(*(diurna.open_study(own).segments for own in (tmp_path / "restored", store.study)))
    assert len(holding(tmp_path / "restored", secret)) == 2

    rights.withdraw(store, lab.service.person("ada"))
    assert holding(store.folder, secret) == []
    assert send(screen).status_code == 401
    assert set(diurna.open_study(store.study).laboratory.blocks["person"]) == {"bo"}


def test_a_manipulation_that_failed_is_reported(lab):
    for person, slower_ms, stirred in zip("abcd", (90, 100, 110, 100), (1, -1, 2, -2), strict=True):
        lab.play(
            lab.prepare("arousal", person),
            rr_ms=lambda step, slower_ms=slower_ms: 800.0 + slower_ms * (step["kind"] == "arithmetic"),
            rating=lambda shown, stirred=stirred: (5, 5 + stirred * bool(shown)),
        )
    features = diurna.build_features(diurna.open_study(lab.service.study))
    check = check_manipulation(features, features.study.settings)
    changes = {own.measure: own for own in check.changes if own.label == "aroused"}
    assert [own.outcome for own in changes.values()] == ["none intended", "unclear", "opposite"]
    planted_bpm = np.mean(60_000 / (800 + np.array([90, 100, 110, 100])) - 75)
    assert changes["heart_rate"].estimate.value == pytest.approx(planted_bpm, abs=0.1)
    assert "heart rate moved against the intended rise" in next(describe_manipulation(check))
    assert "does not confirm aroused" in next(describe_doubt(check, "arousal"))
