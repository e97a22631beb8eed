"""Writing results and reading them back. Nothing here runs code from a file."""

import hashlib
import json
import math
import os
import shutil
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from diurna.core.errors import DiurnaError, working_on

SEAL = ".checksum"
# Before each part stand its length and checksum. The checksum starts from 1, so that zeros do not pass for a part.
PART_HEADER, CHECKSUM_START = struct.Struct("<QI"), 1


def user_path(given: str | os.PathLike[str]) -> Path:
    """A path as a caller gives it. No shell has seen it, so it may start with "~"."""
    if not isinstance(given, str | os.PathLike):
        raise DiurnaError(f"A path is needed in place of the {type(given).__name__}. Check the order of the arguments.")
    return Path(os.path.expanduser(given))  # noqa: PTH111 (Path.expanduser fails on a name such as "~draft")


def write_json(content: Any, path: Path) -> None:
    path.write_text(to_json(content) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def to_json(content: Any) -> str:
    """Standard JSON, in which a missing number is null."""
    return json.dumps(_plain(content), indent=2, ensure_ascii=False, allow_nan=False, default=str)


def _plain(content: Any) -> Any:
    if isinstance(content, np.ndarray | np.generic):
        content = content.tolist()
    if isinstance(content, Mapping):
        return {str(key): _plain(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_plain(value) for value in content]
    return None if isinstance(content, float) and not math.isfinite(content) else content


def write_arrays(arrays: Mapping[str, NDArray[Any]], path: Path) -> None:
    content = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    path.write_bytes(save(content, {"checksum": _arrays_checksum(content)}))


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Raises SafetensorError if the file is damaged. Those that Diurna 0.1.0 wrote have no checksum."""
    content = path.read_bytes()
    arrays = load(content)
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    if header.get("__metadata__", {}).get("checksum") not in (None, _arrays_checksum(arrays)):
        raise SafetensorError("its checksum does not match")
    return arrays


def _arrays_checksum(arrays: Mapping[str, NDArray[Any]]) -> str:
    return digest({name: (array.dtype.str, array.shape, zlib.crc32(array.tobytes())) for name, array in arrays.items()})


def write_sealed(content: Any, path: Path, more_parts: Iterable[bytes] = ()) -> None:
    """Write a file whole, in parts that are read and checked one at a time. The first is `content` as JSON."""
    with written_whole(path) as draft, draft.open("wb") as file:
        for part in (json.dumps(content, default=vars).encode(), *more_parts):
            write_part(part, file)


def write_part(part: bytes, file: BinaryIO) -> None:
    file.writelines([PART_HEADER.pack(len(part), zlib.crc32(part, CHECKSUM_START)), part])


def read_part(path: Path, number: int) -> bytes | None:
    """None if the file is missing, or the part is not as it was written."""
    with working_on(path), suppress(FileNotFoundError), path.open("rb") as file:
        return next_part(file, skipped=number)
    return None


def next_part(file: BinaryIO, skipped: int = 0) -> bytes | None:
    """The part that starts at the file's position, or a later one. None if it is not as it was written."""
    size, end = os.fstat(file.fileno()).st_size, file.tell()
    for _ in range(skipped + 1):
        file.seek(end)
        if len(header := file.read(PART_HEADER.size)) < PART_HEADER.size:
            return None
        length, checksum = PART_HEADER.unpack(header)
        if (end := end + PART_HEADER.size + length) > size:
            return None
    part = file.read(length)
    return part if zlib.crc32(part, CHECKSUM_START) == checksum else None


def read_sealed(path: Path) -> Any:
    """The content that `write_sealed` wrote, with dataclasses as dictionaries. None if it is missing or damaged."""
    return json.loads(read_part(path, 0) or b"null")


def seal(folder: Path) -> None:
    """Store a checksum inside a folder, for `is_intact`."""
    with working_on(folder):
        (folder / SEAL).write_bytes(_checksum(folder))


def is_intact(folder: Path) -> bool:
    """Whether a folder is there, and just as it was when sealed."""
    try:
        return (folder / SEAL).read_bytes() == _checksum(folder)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _checksum(folder: Path) -> bytes:
    files = [file for file in folder.rglob("[!.]*") if file.is_file()]
    return digest({file.relative_to(folder).as_posix(): zlib.crc32(file.read_bytes()) for file in files}).encode()


def digest(*parts: Any) -> str:
    """A short name that changes with any of these JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path`, to become a file or a new folder. It takes that name only once complete."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        with working_on(path):
            yield draft
            draft.replace(path)
    except BaseException:
        remove(draft)
        raise


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
