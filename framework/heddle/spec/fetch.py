"""The entries of `fetch`. Their files share one folder, with each other and with Heddle's own files."""

import re
from collections.abc import Iterator, Sequence
from posixpath import basename
from urllib.parse import unquote, urlsplit

from heddle.core.values.job_spec import NamedSource
from heddle.spec import fields
from heddle.spec.problems import Bad, Flaw, quoted
from heddle_executor.contract import is_reserved

LONGEST_URL = 4096
LONGEST_NAME = 255  # bytes, on Linux's file systems
SOURCE_SCHEMA = {
    "type": ["string", "object"],
    "properties": {"url": {"type": "string"}, "as": fields.TEXT},
    "required": ["url"],
    "additionalProperties": False,
}
_NAMING = "{url: URL, as: NAME}"


def url_of(source: str | NamedSource) -> str:
    return source if isinstance(source, str) else source.url


def file_name(source: str | NamedSource) -> str:
    """What a fetched file is called in the task's folder."""
    if isinstance(source, NamedSource):
        return source.name
    return basename(source if source.startswith("/") else unquote(urlsplit(source).path))


def read_source(value: object) -> str | NamedSource:
    if not isinstance(value, dict):
        return _url(value)
    given = fields.entries(((key, entry) for key, entry in value.items() if entry is not None), _read_key)
    if "url" not in given:
        raise Bad("needs a `url`", f"Write it like {_NAMING}.")
    return NamedSource(given["url"], given["as"]) if "as" in given else given["url"]


def fetch_flaws(sources: Sequence[str | NamedSource]) -> Iterator[Flaw]:
    names = set()
    for place, name in enumerate(map(file_name, sources)):
        path = ("fetch", place)
        if not _is_file_name(name):
            yield Flaw(
                path, "does not end in a file's name", f"A folder can't be fetched. For a file, write {_NAMING}."
            )
        elif is_reserved(name):
            yield Flaw(path, f"the sandbox has a {quoted(name)} of its own", f"Rename it with {_NAMING}.")
        elif name in names:
            yield Flaw(path, f"would overwrite another file called {quoted(name)}", f"Rename one with {_NAMING}.")
        names.add(name)


def _read_key(key: str, value: object) -> str:
    if key == "url":
        return _url(value)
    if key != "as":
        raise Bad("unknown key", "The keys here are `url` and `as`.")
    if not _is_file_name(name := fields.name(value, LONGEST_URL)):
        raise Bad(f"{quoted(name)} is not a file's name", f"Use up to {LONGEST_NAME} bytes, with no `/`.")
    return name


def _url(value: object) -> str:
    if not re.match(r"/|[A-Za-z][A-Za-z0-9+.-]*://.", typed := fields.name(value, LONGEST_URL)):
        fix = "The agent fetches it, so give the full path that it has there."
        raise Bad("neither a URL nor an absolute path", fix)
    try:
        file_name(typed)
    except ValueError:
        raise Bad("not a URL", "Write it like https://files.example.com/tool.sh.") from None
    return typed


def _is_file_name(name: str) -> bool:
    return name not in ("", ".", "..") and "/" not in name and name.isprintable() and len(name.encode()) <= LONGEST_NAME
