from pathlib import Path

import pytest

from diurna.core.errors import DiurnaError
from diurna.workflows.output import output_folder


def write(out, files, command="run", fail=False):
    with output_folder(out, command, ["report.html", "model"]) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        if fail:
            raise OSError(28, "No space left on device")


def contents(out):
    files = [path for path in out.rglob("*") if path.is_file() and ".diurna" not in path.parts]
    return {path.relative_to(out).as_posix(): path.read_text() for path in files}


def test_new_results_replace_ours_and_spare_everything_else(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    write(tmp_path, {"report.html": "1", "model/a": "1", "screen/b": "1"})
    (tmp_path / "model/notes.txt").write_text("mine")
    write(tmp_path, {"report.html": "2", "model/c": "2"})
    assert contents(tmp_path) == {"thesis.txt": "mine", "model/notes.txt": "mine", "report.html": "2", "model/c": "2"}
    assert not (tmp_path / "screen").exists()


def test_a_file_that_is_not_ours_is_never_replaced(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(DiurnaError, match=r"report\.html is not from Diurna"):
        write(tmp_path, {"report.html": "ours"})
    assert contents(tmp_path) == {"report.html": "mine"}


def test_one_command_does_not_replace_the_results_of_another(tmp_path):
    write(tmp_path, {"model/a": "1"})
    with pytest.raises(DiurnaError, match="results of 'diurna run'"):
        write(tmp_path, {"report.html": "2"}, command="predict")


def test_a_failure_leaves_the_last_results(tmp_path):
    write(tmp_path, {"report.html": "1"})
    with pytest.raises(OSError, match="No space"):
        write(tmp_path, {"report.html": "2"}, fail=True)
    assert contents(tmp_path) == {"report.html": "1"}


def test_an_interrupted_move_is_finished_by_the_next_run(tmp_path, monkeypatch):
    write(tmp_path, {"model/a": "1", "model/old": "1", "report.html": "1"})
    move = Path.replace

    def interrupt(source, target):
        if source.name == "report.html":
            raise KeyboardInterrupt
        return move(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Path, "replace", interrupt)
        write(tmp_path, {"model/a": "2", "report.html": "2"})
    with pytest.raises(OSError, match="No space"):
        write(tmp_path, {}, fail=True)
    assert contents(tmp_path) == {"model/a": "2", "report.html": "2"}


def test_nothing_is_written_into_a_study(tmp_path):
    with pytest.raises(DiurnaError, match="never writes into"), output_folder(tmp_path / "out", "run", [], [tmp_path]):
        pass
    assert not list(tmp_path.iterdir())
