"""One file to read, on disk or inside a zip archive."""

import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, cast

HEAD_BYTES = 8192


@dataclass(frozen=True)
class Source:
    """`name` is how messages refer to the file."""

    path: Path | zipfile.Path
    name: str

    def open(self) -> IO[bytes]:
        return cast("IO[bytes]", self.path.open("rb"))

    def read_bytes(self) -> bytes:
        return self.path.read_bytes()

    @cached_property
    def head(self) -> bytes:
        """Enough of the start to recognise the format."""
        with self.open() as stream:
            return stream.read(HEAD_BYTES)

    def sibling(self, name: str) -> "Source | None":
        """The file of this name in the same folder, if there is one."""
        path = self.path.parent / name
        return Source(path, name) if path.is_file() else None
