import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna import cli
from tests.studies import random_day, write_study


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line here, and returns what it printed or its error message."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["diurna", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or capsys.readouterr().out

    monkeypatch.setattr(cli.logging.getLogger("diurna"), "handlers", [])
    return run


@pytest.fixture
def study(tmp_path):
    return write_study(
        tmp_path / "study", {f"{person}/day.csv": random_day("2024-01-05", 1) for person in ("007", "7E")}
    )


@pytest.fixture
def clockless(tmp_path):
    path = tmp_path / "rr.txt"
    np.savetxt(path, 1000 + 30 * np.sin(np.arange(400)), fmt="%d")
    return path


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("'--help'", "numpy pydantic rich"),
        ("'inspect', 'study'", "numba scipy sklearn torch matplotlib"),
        ("'features', 'rr.txt', '-o', 'out'", "scipy.linalg sklearn torch matplotlib"),
    ],
)
def test_quick_commands_import_nothing_heavy(study, clockless, arguments, unwanted):
    # The kernels are then stored. Numba needs SciPy only to compile them.
    diurna.extract_features(clockless)
    program = f"import sys; from diurna.cli import app; app([{arguments}], standalone_mode=False); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], cwd=study.parent, capture_output=True, text=True, check=True)
    assert not set(done.stdout.splitlines()[-1].split()) & set(unwanted.split())


def test_wording_a_prediction_imports_no_library_of_statistics():
    modules = "diurna.workflows.predict, diurna.tasks.forecast.model, diurna.report.sentences.summaries"
    program = f"import sys, {modules}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not set(done.stdout.split()) & {"numba", "scipy", "statsmodels", "sklearn", "torch", "matplotlib"}


def test_inspect_gives_a_files_samples_as_read(command, study):
    channels = json.loads(command("inspect", study / "recordings/007/day.csv", "--json"))["channels"]
    expected = random_day("2024-01-05", 1)["temp_c"].median()
    assert (channels["temp_c"]["samples"], channels["temp_c"]["median"]) == (1440, pytest.approx(expected))


def test_an_unreadable_file_is_in_every_account(command, study, tmp_path):
    (study / "recordings/7E/broken.fit").write_bytes(b"\x00\x01" * 50)
    assert "recordings/7E/broken.fit" in command("inspect", study)
    assert "recordings/7E/broken.fit" in command("features", study, "-o", tmp_path / "out")
    assert "recordings/7E/broken.fit" in pd.read_csv(tmp_path / "out/quality.csv")["file"].tolist()
    hours = pd.read_parquet(tmp_path / "out/hours.parquet")
    total = random_day("2024-01-05", 1)["steps"].sum()
    assert hours.groupby("person")["steps"].sum().to_dict() == {"007": total, "7E": total}


def test_a_files_name_need_not_be_text(command, study, tmp_path):
    folder, latin = study / "recordings/7E", os.fsdecode(b"m\xe4rz")
    good = (folder / "day.csv").rename(folder / f"{latin}.csv")
    (folder / f"{latin}.fit").write_bytes(b"\x00\x01" * 50)
    assert "recordings/7E/m?rz.fit" in command("inspect", study)
    assert "1440" in command("inspect", good)
    assert "People: 2. Days: 2." in command("features", study, "-o", tmp_path / "out")
    assert "People: 1. Days: 1." in command("features", good, "-o", tmp_path / "one")
    folder.rename(folder.with_name(latin))
    assert "m?rz is not UTF-8" in command("inspect", study)


def test_a_recording_with_no_clock_time_gives_windows_and_arousal(command, clockless, tmp_path):
    command("features", clockless, "-o", tmp_path / "out")
    windows = pd.read_parquet(tmp_path / "out/windows.parquet")
    assert windows["mean_hr_bpm"].tolist() == pytest.approx([60] * 4, abs=0.2)
    assert np.diff(windows["start_s"]) == pytest.approx(90)
    command("affect", clockless, "-o", tmp_path / "arousal.csv")
    assert pd.read_csv(tmp_path / "arousal.csv")["p_aroused"].between(0, 1).tolist() == [True] * 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "has no labels"),
        (["--timezone", "Mars/Olympus"], "not a known time zone"),
        (["--preset", "best"], "preset is 'best'"),
        (["--set", "forecast.day=1"], "no setting 'forecast.day'"),
        (["--set", "forecast.model=guess"], "forecast.model is 'guess'"),
        (["--set", "screen.affect_model=../lab/model"], "has no labels"),
        (["--set", "seed"], "no line of TOML"),
    ],
)
def test_a_mistake_is_a_message_and_writes_nothing(command, study, tmp_path, arguments, message):
    assert message in command("run", study, "-o", tmp_path / "out", *arguments)
    assert not (tmp_path / "out").exists()


def test_a_study_that_was_never_served_is_left_as_it_is(command, study, tmp_path):
    assert "never collected" in command("withdraw", study, "007", "--yes")
    assert "never collected" in command("backup", study, "-o", tmp_path / "backup")
    assert not (study / "service_data").exists()


def test_only_a_large_study_starts_its_workers_at_once(command, study, tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(cli, "start_workers", lambda: started.append(True))
    assert "no labels" in command("run", study, "-o", tmp_path / "out")
    assert not started
    monkeypatch.setattr(cli, "MANY_PEOPLE", 2)
    command("run", study, "-o", tmp_path / "out")
    assert started


def test_item_9_is_told_even_if_no_worker_can_start(command, study, tmp_path, monkeypatch):
    (study / "assessments.csv").write_text("person,date,phq9,item9\n007,2024-01-06,17,2\n")
    monkeypatch.setattr(cli, "MANY_PEOPLE", 2)
    monkeypatch.setenv("DIURNA_JOBS", "all")
    command("run", study, "-o", tmp_path / "out")
    assert "007" in (tmp_path / "out/item9.csv").read_text()
