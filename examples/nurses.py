"""Turn the nurses' recordings (Hosseini et al. 2022, Sci Data 9:255) into a study: 15 people, 609 E4 sessions.

Usage: python examples/nurses.py SOURCE OUT

The sessions cover work shifts, so days are partial. The study has no labels: it is for `diurna features` and for
training the autoencoder.
"""

import shutil
import sys
from pathlib import Path


def build_study(source: Path, out: Path) -> None:
    for nurse in sorted(path for path in source.iterdir() if path.is_dir()):
        shutil.copytree(nurse, out / "recordings" / nurse.name, dirs_exist_ok=True)
    (out / "study.toml").write_text('timezone = "America/Chicago"\n')


if __name__ == "__main__":
    build_study(*map(Path, sys.argv[1:]))
