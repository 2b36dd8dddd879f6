"""The readings that have been counted since their stations were last saved, so that a crash loses none.

It is a file of frames: a length, a CRC-32 and then MessagePack. It is not synced, since it has to outlast
only the process. Under systemd it lies in memory, in the service's runtime folder, and spares the SD card.
"""

import logging
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from edgeaq.readings.arrival import Timing
from edgeaq.stations.stream import Sample

log = logging.getLogger(__name__)

VERSION = 1
HEADER = struct.Struct("<II")
MAX_BYTES = 64_000_000  # of each file, while a failing store lets none be dropped

# The fields of a Sample: number, time, timing, values, published values, flags and model.
StoredSample = tuple[int, float, Timing, dict[str, float], dict[str, float], list[str], str | None]
Frame = tuple[int, list[tuple[str, str, StoredSample]]]  # VERSION, and each sample's station and source


class Journal:
    """Two files take turns: the older is dropped once all its stations have been saved."""

    def __init__(self, path: Path) -> None:
        self._path, self._older = path, path.with_name(f"{path.name}.old")
        self._descriptor: int | None = None
        self._size = 0
        self._encode = msgspec.msgpack.Encoder().encode

    @property
    def is_nearly_full(self) -> bool:
        return self._size > 0.75 * MAX_BYTES

    def read(self) -> Iterator[tuple[str, str, Sample]]:
        """Yield what an earlier run left, in order. A frame that was cut short is removed."""
        decode = msgspec.msgpack.Decoder(Frame).decode
        for path in (self._older, self._path):
            with suppress(OSError, ValueError), path.open("r+b") as file:
                whole = 0
                while len(header := file.read(HEADER.size)) == HEADER.size:
                    length, crc = HEADER.unpack(header)
                    if not 0 < length < MAX_BYTES or zlib.crc32(content := file.read(length)) != crc:
                        break
                    version, samples = decode(content)
                    if version == VERSION:
                        yield from ((name, source, Sample(*sample)) for name, source, sample in samples)
                    whole = file.tell()
                file.truncate(whole)

    def append(self, samples: list[tuple[str, str, Sample]]) -> None:
        content = self._encode((VERSION, samples))
        frame = HEADER.pack(len(content), zlib.crc32(content)) + content
        try:
            if self._descriptor is None:
                self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o640)
            if (written := os.write(self._descriptor, frame)) < len(frame):
                # A part of a frame would hide all that follow it.
                os.ftruncate(self._descriptor, os.fstat(self._descriptor).st_size - written)
                raise OSError("the disk is full")
            self._size += written
        except OSError as error:
            log.warning("cannot write the journal, so a crash would cost the last minutes: %s", error)
        if self._size > MAX_BYTES:
            self.rotate()

    def rotate(self) -> None:
        """Drop the older file, and begin a new one."""
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor, self._size = None, 0
        with suppress(OSError):
            self._older.unlink(missing_ok=True)
            self._path.rename(self._older)

    def clear(self) -> None:
        self.rotate()
        self.rotate()
