"""A fault of the machine, or a change under the job, stops it with the path and the cure, and keeps the results."""

import errno
import fcntl
import os
import signal
import subprocess
import sys
import zipfile

import psutil
import pyarrow as pa
import pytest

import diurna
from diurna import cli
from diurna.core import parallel
from diurna.core.errors import DiurnaError
from diurna.figures.attempts import attempt
from diurna.readers.formats import plain
from diurna.readers.source import Source
from diurna.study import sample_file
from diurna.tasks.affect import run as affect_run
from diurna.workflows import features as features_module
from tests.processes import map_in_every_process
from tests.studies import features_of, random_day, write_study


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


def system_error(number):
    return OSError(number, os.strerror(number))


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path / "study", {"a/1.csv": random_day("2024-01-01", 1)})


@pytest.fixture
def stops(study, tmp_path, monkeypatch):
    """After a sound run, a file arrives. This runs the command again, and returns its error message."""
    out = tmp_path / "out"
    diurna.extract_features(study, out)
    earlier = {path: path.read_bytes() for path in out.glob("*.*[tv]")}
    assert len(earlier) == 5
    write_study(study, {"a/new.csv": random_day("2024-01-02", 2)})

    def run():
        monkeypatch.setattr(sys, "argv", ["diurna", "features", str(study), "-o", str(out)])
        monkeypatch.setattr(cli.logging.getLogger("diurna"), "handlers", [])
        with pytest.raises(SystemExit, match=r"^Error: Stopped at") as stop:
            cli.main()
        assert all(path.read_bytes() == content for path, content in earlier.items())
        monkeypatch.undo()
        assert len(diurna.extract_features(study, out).days) >= 1
        return stop.value.code

    return run


@pytest.mark.parametrize(
    ("error", "cure"),
    [
        (MemoryError(), "Free some memory"),
        (RuntimeError("std::bad_alloc"), "Free some memory"),
        (system_error(errno.EIO), "Check the disk"),
        (system_error(errno.EMFILE), "ulimit"),
        (system_error(errno.EACCES), "the right to use it"),
    ],
)
def test_a_sound_file_is_not_blamed_for_the_machine(stops, monkeypatch, error, cure):
    monkeypatch.setattr(Source, "open", failing(error))
    message = stops()
    assert "new.csv" in message
    assert cure in message


def test_nor_is_a_member_of_an_archive_whose_reader_took_the_fault_for_bad_input(study, monkeypatch):
    with zipfile.ZipFile(study / "recordings/a/0.zip", "w") as archive:
        archive.write(study / "recordings/a/1.csv", "1.csv")
    monkeypatch.setattr("pyarrow.csv.read_csv", failing(pa.ArrowMemoryError("no room")))
    with pytest.raises(diurna.MachineError, match=r"0\.zip: Memory ran out"):
        diurna.inspect(study)


@pytest.mark.parametrize("change", [lambda path: path.unlink(), lambda path: path.write_text("time,steps\n2024-")])
def test_a_file_that_changes_while_it_is_read_stops_the_run(stops, study, monkeypatch, change):
    read = plain.read
    monkeypatch.setattr(plain, "read", lambda source, *rest: (change(source.path), read(source, *rest))[1])
    assert "new.csv: It was added, changed or removed during this run" in stops()


def test_so_it_does_where_one_export_is_read_into_memory(study, monkeypatch):
    read = plain.read
    monkeypatch.setattr(plain, "read", lambda source, *rest: (read(source, *rest), source.path.write_text("time"))[0])
    with pytest.raises(diurna.MachineError, match=r"1\.csv: It was added, changed or removed"):
        diurna.read(study / "recordings/a")


def test_a_link_that_leads_nowhere_costs_only_itself(study):
    (study / "recordings/a/gone.csv").symlink_to(study / "nowhere")
    features = features_of(study)
    assert len(features.days) == 1
    assert "recordings/a/gone.csv" in features.quality.query("action == 'dropped'")["file"].tolist()


@pytest.mark.parametrize("name", ["recordings/a", "study.toml", "reports.csv"])
def test_a_link_to_a_person_or_table_on_a_missing_disk_stops_the_run(study, tmp_path, name):
    write_study(study, {"b/1.csv": random_day("2024-01-01", 2)})
    (study / "reports.csv").write_text("person,date,mood\na,2024-01-01,4\n")
    (study / name).rename(tmp_path / "disk")
    (study / name).symlink_to(tmp_path / "disk")
    diurna.extract_features(study, tmp_path / "out")
    earlier = (tmp_path / "out/days.parquet").read_bytes()
    (tmp_path / "disk").rename(tmp_path / "unplugged")
    with pytest.raises(diurna.MachineError, match=f"{name}: It is a link to .*disk.*Connect the disk"):
        diurna.extract_features(study, tmp_path / "out")
    assert (tmp_path / "out/days.parquet").read_bytes() == earlier


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("std::bad_alloc"), system_error(errno.EACCES)])
def test_only_a_full_disk_lets_a_figure_stop_the_run(error):
    assert "could not be drawn" in attempt("A figure", failing(error), str)
    with pytest.raises(OSError, match="No space"):
        attempt("A figure", failing(system_error(errno.ENOSPC)), str)


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EAGAIN])
def test_a_cache_without_locks_is_named(study, monkeypatch, number):
    monkeypatch.setattr(fcntl, "flock", failing(system_error(number)))
    with pytest.raises(diurna.MachineError, match=r"cannot be locked.*DIURNA_CACHE") as stop:
        diurna.inspect(study)
    assert os.environ["DIURNA_CACHE"] in str(stop.value)


@pytest.mark.parametrize(
    ("owner", "writer", "place"),
    [
        (sample_file, "write_part", "cache"),
        (features_module.feather, "write_feather", "cache"),
        (features_module, "write_csv", "out"),
    ],
)
def test_a_full_disk_is_named(stops, tmp_path, monkeypatch, owner, writer, place):
    monkeypatch.setattr(owner, writer, failing(system_error(errno.ENOSPC)))
    message = stops()
    assert {"cache": os.environ["DIURNA_CACHE"], "out": str(tmp_path / "out")}[place] in message
    assert "No space left on device. Make room" in message


def test_a_task_is_not_left_out_for_a_fault_of_the_machine(study, monkeypatch):
    def blame_the_input(*_, **__):
        raise DiurnaError("The model is damaged.") from system_error(errno.EIO)

    (study / "segments.csv").write_text("person,start,end,label\na,2024-01-01 10:00,2024-01-01 10:05,calm\n")
    monkeypatch.setattr(affect_run, "run_affect", blame_the_input)
    with pytest.raises(diurna.MachineError, match="Check the disk"):
        diurna.run(study)


def test_a_damaged_list_of_earlier_results_is_a_message(study, tmp_path):
    diurna.extract_features(study, tmp_path / "out")
    (tmp_path / "out/.diurna/files.json").write_text("")
    with pytest.raises(DiurnaError, match="Move it or name another folder"):
        diurna.extract_features(study, tmp_path / "out")


def test_a_killed_worker_stops_the_job(monkeypatch):
    monkeypatch.setenv("DIURNA_JOBS", "2")
    monkeypatch.setattr(parallel, "WORTH_WORKERS_S", -1)
    job = os.getpid()

    def die_if_a_worker(_):
        return os.getpid() == job or os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(OSError, match="A worker process was killed"):
        map_in_every_process(die_if_a_worker, range(8))


def test_workers_end_when_their_job_is_killed():
    program = (
        "import os, time; from diurna.core import parallel; parallel.WORTH_WORKERS_S = -1;"
        "parallel.map_in_order(lambda _: (os.write(1, b'%d\\n' % os.getpid()), time.sleep(120)), range(2), '')"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", program], env=os.environ | {"DIURNA_JOBS": "2"}, **pipes) as job:
        [worker] = {int(job.stdout.readline()) for _ in range(2)} - {job.pid}
        assert psutil.Process(worker).ppid() == job.pid
        job.kill()
        # The pipe closes only once every process that inherited it has ended.
        job.communicate(timeout=60)
