"""A watch's bursts of beats, in the JSON that the service takes."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from diurna.core.arrays import Floats, Ints
from diurna.core.errors import DiurnaError
from diurna.core.recording import Recording, Signal, find_stays
from diurna.core.storage import digest
from diurna.core.wording import describe_problem
from diurna.readers.clock import start_of
from diurna.readers.limits import MAX_DECODED_BYTES
from diurna.readers.overlap import count_once
from diurna.readers.series import summed_ns
from diurna.readers.source import Source
from diurna.settings.study import StudySettings

NAME = "bursts of beats"
SUFFIX = ".bursts.json"
EARLIEST, LATEST = datetime(2000, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)


def _is_of_this_century(moment: datetime) -> datetime:
    if not EARLIEST <= moment < LATEST:
        raise ValueError("the year must be from 2000 to 2099, so check the device's clock")
    return moment


Moment = Annotated[AwareDatetime, AfterValidator(_is_of_this_century)]


class Burst(BaseModel):
    """Beats without a gap. The first interval begins at `start`, which has its offset from UTC."""

    model_config = ConfigDict(strict=True, extra="forbid")

    start: Moment
    rr_ms: list[Annotated[float, Field(gt=0, le=65_535)]] = Field(min_length=1, fail_fast=True)


class Bursts(BaseModel):
    """Bursts in any order."""

    model_config = ConfigDict(strict=True, extra="forbid")

    bursts: list[Burst] = Field(min_length=1, fail_fast=True)


# How programs write bursts. Whatever fits this is sound, if its starts are.
_INTERVAL = r"[1-9]\d{0,3}(?:\.\d{1,17})?"
# From 2001 to 2089, so that no offset takes it out of the century.
_START = r"20(?:0[1-9]|[1-8]\d)-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,6})?(?:Z|[+-]\d\d:\d\d)"
_BURST = rf'\{{"start": ?"{_START}", ?"rr_ms": ?\[{_INTERVAL}(?:, ?{_INTERVAL})*\]\}}'
USUAL_SPELLING = rf'^\{{"bursts": ?\[{_BURST}(?:, ?{_BURST})*\]\}}$'


class Outline(NamedTuple):
    """Each burst's start, and the last burst's end, in Unix seconds."""

    starts_s: Floats
    end_s: float


def checked_outline(content: bytes) -> Outline:
    """Raises ValidationError unless it fits `Bursts`.

    The service does this for every upload. The usual spelling is checked without making a number of each beat, and
    without holding up other threads.
    """
    edges = pa.py_buffer(np.array([0, len(content)], np.int32))
    without_a_copy = pa.Array.from_buffers(pa.binary(), 1, [None, edges, pa.py_buffer(content)])
    if pc.match_substring_regex(without_a_copy, USUAL_SPELLING)[0].as_py():
        # A burst has three strings: "start", its value, and "rr_ms".
        quotes = np.flatnonzero(np.frombuffer(content, np.uint8) == ord('"'))[2:].reshape(-1, 6)
        with suppress(pa.ArrowInvalid):
            starts_us = _texts(content, quotes[:, 2] + 1, quotes[:, 3]).cast(pa.timestamp("us", "UTC"))
            starts_s = starts_us.view(pa.int64()).to_numpy() / 1e6
            last = starts_s.argmax()
            opens = content.index(b"[", quotes[last, 5])
            rr_ms = json.loads(content[opens : content.index(b"}", opens)])
            return Outline(starts_s, float(starts_s[last]) + sum(rr_ms) / 1000)
    bursts = Bursts.model_validate_json(content).bursts
    starts_s = np.array([burst.start.timestamp() for burst in bursts])
    latest = max(bursts, key=lambda burst: burst.start)
    return Outline(starts_s, latest.start.timestamp() + sum(latest.rr_ms) / 1000)


def fingerprint(content: bytes) -> str | None:
    """The same for the same bursts with the same offsets, however they are spelt and ordered. None if unsound."""
    with suppress(ValidationError):
        bursts = Bursts.model_validate_json(content).bursts
        return digest(sorted((burst.start.isoformat(), np.array(burst.rr_ms).tobytes().hex()) for burst in bursts))
    return None


def _texts(content: bytes, firsts: Ints, ends: Ints) -> pa.Array:
    """These stretches of ASCII text, which are in order."""
    edges = np.column_stack([firsts, ends]).ravel().astype(np.int32)
    with_gaps = pa.StringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(content))
    return with_gaps.take(np.arange(0, len(edges), 2))


def recognises(source: Source) -> bool:
    return source.place.name.endswith(SUFFIX) or re.match(rb'\s*\{\s*"bursts"\s*:', source.head) is not None


def read(source: Source, settings: StudySettings) -> Recording:
    try:
        bursts = Bursts.model_validate_json(source.read_bytes(MAX_DECODED_BYTES)).bursts
    except ValidationError as error:
        raise DiurnaError(f"{source.name} cannot be read as {NAME}: {describe_problem(error.errors())}") from None
    bursts.sort(key=lambda burst: (burst.start, burst.rr_ms))
    parts = [_beats(burst) for burst in bursts]
    # An offset of zero is mostly a program's UTC, and says nothing of where the person was.
    offsets_s = np.array([(burst.start.utcoffset() or timedelta()).total_seconds() or np.nan for burst in bursts])
    beats, notes = count_once(parts)
    return Recording(NAME, [beats], notes, stays=find_stays(np.array([part.time_ns[0] for part in parts]), offsets_s))


def _beats(burst: Burst) -> Signal:
    rr_ms = np.array(burst.rr_ms)
    return Signal("rr_ms", start_of(burst.start, None)[0] + summed_ns(rr_ms), rr_ms)
