"""Studies as they are published, and what is read from them."""

import pandas as pd

from diurna.study.cache import load_signals, person_sources, refresh_files
from diurna.study.folder import open_study


def refreshed_files(source):
    with source.lock():
        return refresh_files(source)


def lay_out(folder, files, toml=None):
    """`files` maps a path to its text or table. The study.toml lies beside the folder `data`, and is returned."""
    for name, content in files.items():
        path = folder / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else content.to_csv(index=False), encoding="utf-8")
    if toml is not None:
        (folder / "study.toml").write_text(f'timezone = "UTC"\nfolder = "data"\n{toml}', encoding="utf-8")
    return folder / "study.toml"


def cached_files(path):
    return {source.person: (source, refreshed_files(source)) for source in person_sources(open_study(path))}


def samples(path):
    """By person and channel, a dict from the time in UTC, as text, to the value."""
    found = {}
    for person, (source, files) in cached_files(path).items():
        lost = [note for file in files for note in file.notes if note.action == "dropped" and note.unit != "column"]
        assert not lost, lost
        for signal in (signal for file in files for signal in load_signals(source, file, 0, 2**62)):
            times = pd.to_datetime(signal.time_ns).strftime("%m-%d %H:%M:%S").str.removesuffix(":00")
            found.setdefault((person, signal.channel), {}).update(zip(times, signal.values, strict=True))
    return found


def rows(table):
    return [tuple(str(cell).removesuffix(" 00:00:00") for cell in row) for row in table.itertuples(index=False)]
