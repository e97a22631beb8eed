"""The files in a folder that may hold data."""

import os
from pathlib import Path

from diurna.core.errors import is_machine_fault

LITTER = {"__macosx", "thumbs.db", "desktop.ini", "icon\r", "$recycle.bin", "system volume information", "lost+found"}


def is_litter(name: str) -> bool:
    """Hidden files and what operating systems and editors leave behind."""
    return (name.startswith((".", "~$")) and name not in (".", "..")) or name.lower() in LITTER


def list_files(folder: Path) -> list[Path]:
    """The files under a folder, or the file itself, in a fixed order and without hidden files."""
    if not folder.is_dir():
        return [folder]
    files: list[Path] = []
    visited: set[str] = set()

    def keep_unlisted(error: OSError) -> None:
        """A folder that cannot be listed is given as a file, so that reading it fails in plain sight."""
        if is_machine_fault(error):
            raise error
        files.append(Path(error.filename))

    for parent, folders, names in os.walk(folder, followlinks=True, onerror=keep_unlisted):
        # Only a folder within another can be a link back.
        if visited or folders:
            if (real := os.path.realpath(parent)) in visited:
                folders.clear()
                continue
            visited.add(real)
        folders[:] = sorted(name for name in folders if not is_litter(name))
        files.extend(Path(parent, name) for name in names if not is_litter(name))
    return sorted(files)
