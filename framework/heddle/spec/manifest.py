"""Reads the manifest that `items_from` names. Each row becomes the variables of one task, and stays text."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import NoReturn

from heddle.spec.document import Document, decode, read_bytes
from heddle.spec.problems import MAX_BYTES, Flaw, InvalidFile, Problem, TooLarge, quoted

ITEM = "HEDDLE_ITEM"
MAX_COLUMNS = 1000
TABLES = (".csv", ".tsv")
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")

# No variable's name holds one of these, so the first that the header has is the file's separator.
_SEPARATOR = re.compile(r"[,;\t|]")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n')
_EXCEL_TEXT = re.compile(r'="([^"]*)"')  # how exports keep Excel from making a number of 007


def named_manifests(document: Document) -> Iterator[tuple[int, str]]:
    """Yields each path that `items_from` names, with its group's position. The job's shape need not be valid."""
    groups = document.data.get("tasks") if isinstance(document.data, dict) else None
    for place, group in enumerate(groups if isinstance(groups, list) else ()):
        if isinstance(group, dict) and isinstance(path := group.get("items_from"), str):
            yield place, path


def load_manifests(document: Document) -> dict[str, str]:
    """Returns the text of each manifest that a job names, by its path. A server must never call this."""
    texts: dict[str, str] = {}
    for place, path in named_manifests(document):
        key = ("tasks", place, "items_from")
        if path.lower().endswith(WORKBOOKS):
            document.refuse([Flaw(key, f"{quoted(path)} is a workbook", "Save its sheet as CSV.")])
        try:
            content = read_bytes(document.folder / path)
        except TooLarge:
            document.refuse([Flaw(key, f"{quoted(path)} is past the limit of {MAX_BYTES >> 20} MiB", "Split it.")])
        except InvalidFile as error:
            fix = "A path starts at this file's folder."
            document.refuse([Flaw(key, f"{document.folder / path} {error.problems[0].cause}", fix)])
        texts[path] = _lines(decode(content, path)).read()
    return texts


def read_manifest(name: str, text: str, most_rows: int) -> dict[str, tuple[str, ...]]:
    """Returns each variable's values, in the order of the rows. Raises InvalidFile, which names the manifest's line."""
    text = _lines(text.removeprefix("\N{BYTE ORDER MARK}")).read()
    if (nul := text.find("\0")) >= 0:
        _refuse(name, text.count("\n", 0, nul) + 1, "holds a NUL character", "Save the file as UTF-8 text.")
    if PurePath(name).suffix.lower() in TABLES:
        header, rows = _table(name, text)
    else:
        header, rows = [ITEM], ([line] for line in map(str.strip, _lines(text)) if line)
    columns: list[list[str]] = [[] for _ in header]
    for count, row in enumerate(rows):
        if count == most_rows:
            _refuse(name, None, f"has more than the limit of {most_rows:,} rows", "Split the job.")
        for column, cell in zip(columns, row, strict=False):
            column.append(cell)
    if not columns[0]:
        _refuse(name, None, "has no rows" + ("" if header == [ITEM] else " below its header"), "Add one for each task.")
    return {variable: tuple(column) for variable, column in zip(header, columns, strict=True) if variable}


def _table(name: str, text: str) -> tuple[list[str], Iterator[list[str]]]:
    """Returns the header, in which a column that nothing fills has no name, and the rows below it."""
    rows = _rows(name, text)
    line, header = next(rows, (1, []))
    if not header:
        _refuse(name, None, "is empty", "Give it a header of variables' names, and a row for each task.")
    for title in header:
        if title and not (title.isascii() and title.isidentifier()):
            fix = "The first row must be the header, with names of ASCII letters, digits and `_`."
            _refuse(name, line, f"{quoted(title)} is not a variable's name", fix)
    while not header[-1]:
        header.pop()
    if len(header) > MAX_COLUMNS:
        _refuse(name, line, f"has more than the limit of {MAX_COLUMNS:,} columns", "Remove some.")
    if repeated := next((title for title in header if title and header.count(title) > 1), None):
        _refuse(name, line, f"two columns are called {quoted(repeated)}", "Rename one.")
    return header, _checked(name, header, rows)


def _checked(name: str, header: list[str], rows: Iterator[tuple[int, list[str]]]) -> Iterator[list[str]]:
    nameless = [place for place, title in enumerate(header) if not title]
    for line, row in rows:
        if len(row) < len(header):
            fix = "Give every row a cell for each column, and remove titles and notes."
            _refuse(name, line, f"has {len(row)} of the header's {len(header)} cells", fix)
        if any(row[len(header) :]) or (nameless and any(row[place] for place in nameless if place < len(row))):
            fix = "Start the file with the header, name every column, and quote a value that holds the separator."
            _refuse(name, line, "has a value in a column that the header does not name", fix)
        if row[: len(header)] == header:
            _refuse(name, line, "repeats the header", "Remove this row.")
        yield row


def _rows(name: str, text: str) -> Iterator[tuple[int, list[str]]]:
    """Yields each row that is not empty, with its first line."""
    if hint := _EXCEL_HINT.match(text):
        separator, text = hint[1], text[hint.end() - 1 :]
    elif found := _SEPARATOR.search(text.lstrip("\n").partition("\n")[0]):
        separator = found[0]
    else:
        separator = "\t" if name.lower().endswith(".tsv") else ","
    reader, line = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True), 1
    guarded = '="' in text
    try:
        for cells in reader:
            if any(row := list(map(_unguarded if guarded else str.strip, cells))):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        _refuse(name, line, f"not a valid row: {error}", 'Close its quotes, and write a " inside them as "".')


def _unguarded(cell: str) -> str:
    return match[1] if (match := _EXCEL_TEXT.fullmatch(cell.strip())) else cell.strip()


def _lines(text: str) -> io.StringIO:
    return io.StringIO(text, newline=None)


def _refuse(name: str, line: int | None, cause: str, fix: str) -> NoReturn:
    raise InvalidFile(Problem(name, line, "", cause, fix))
