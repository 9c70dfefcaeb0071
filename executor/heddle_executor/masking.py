"""Hiding secrets' values in what a task has written. The scheduler imports it too."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

SHORTEST_LINE = 8  # bytes. A shorter line of a longer value, such as a JSON file's `{`, gives nothing away


class Mask:
    def __init__(self, values: Iterable[str]) -> None:
        whole = {value.encode() for value in values if value}
        lines = {line.strip() for value in whole for line in value.splitlines()}  # a logger may prefix each line
        self._hidden = whole | {line for line in lines if len(line) >= SHORTEST_LINE}
        self.margin = max(map(len, whole), default=0)  # to read beyond a piece, so that a value on its edge is found

    def apply(self, data: bytes) -> bytes:
        """Return the data with `*` for each byte of a value, so that offsets stay as they are."""
        masked = bytearray(data)
        for value in self._hidden:
            start = -1
            while (start := data.find(value, start + 1)) >= 0:
                masked[start : start + len(value)] = b"*" * len(value)
        return bytes(masked)
