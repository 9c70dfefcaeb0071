"""Hiding secrets' values in what a task has written. The scheduler imports it too."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

SHORTEST_LINE = 8  # bytes. A shorter line of a longer value, such as a JSON file's `{`, gives nothing away
MOST_LINES = 1000  # the longest. Each costs the scheduler a pass over every log that it relays


class Mask:
    def __init__(self, values: Iterable[str]) -> None:
        whole = {value.encode() for value in values if value}
        lines = {line.strip() for value in whole for line in value.splitlines()}  # a logger may prefix each line
        long_lines = _longest_first(line for line in lines if len(line) >= SHORTEST_LINE)[:MOST_LINES]
        self._hidden = _longest_first({*whole, *long_lines})  # since one may be a part of another
        self.margin = max(map(len, whole), default=0)  # to read beyond a piece, so that a value on its edge is found

    def apply(self, data: bytes) -> bytes:
        """Return the data with `*` for each byte of a value, so that offsets stay as they are."""
        for value in self._hidden:
            data = data.replace(value, b"*" * len(value))
        return data


def _longest_first(texts: Iterable[bytes]) -> list[bytes]:
    return sorted(texts, key=lambda text: (-len(text), text))
