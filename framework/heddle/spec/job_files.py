"""The keys `files`, `outputs` and `inputs`. Their files share a task's folder with fetched files and Heddle's own."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from heddle.core.values.job_spec import JobSpec
from heddle.spec import fields
from heddle.spec.document import Document
from heddle.spec.fetch import file_name
from heddle.spec.problems import Bad, Flaw, quoted, suggestion
from heddle_executor.contract import INPUTS, is_reserved
from heddle_executor.listing import LONGEST_PATH, BadFile, collect, path_flaw

if TYPE_CHECKING:
    from heddle_executor.contract import Entry

MAX_PATTERNS = 1000


def read_patterns(value: object) -> list[str]:
    if isinstance(value, list) and len(value) > MAX_PATTERNS:
        raise Bad(f"has more than the limit of {MAX_PATTERNS:,} entries", "Name a folder, or use `*`.")
    return list(dict.fromkeys(fields.list_of(_pattern)(value)))


def file_flaws(job: JobSpec) -> Iterator[Flaw]:
    groups = {group.name: group for group in job.groups}
    for place, group in enumerate(job.groups):
        path = ("tasks", place, "inputs")
        for name in group.inputs:
            if name not in groups:
                yield Flaw(path, f"no group is called {quoted(name)}", suggestion(name, groups))
            elif not groups[name].outputs:
                yield Flaw(path, f"the group {quoted(name)} has no `outputs`", "Add them, or use `after` to just wait.")
        if group.inputs and INPUTS in map(file_name, group.fetch):
            yield Flaw(path, f"they go in the folder `{INPUTS}`, which is also a fetched file's name", "Rename that.")


def clash(job: JobSpec, paths: Iterable[str]) -> str | None:
    """Returns a sentence if one of the job's files would take a name that is in use in a task's folder."""
    taken = {file_name(source): "a file that `fetch` names" for group in job.groups for source in group.fetch}
    if any(group.inputs for group in job.groups):
        taken[INPUTS] = "the folder for `inputs`"
    for name in (path.partition("/")[0] for path in paths):
        if other := "one of Heddle's own" if is_reserved(name) else taken.get(name):
            return f"`files` has {quoted(name)}, which in a task's folder is the name of {other}. Rename it."
    return None


def entries_on_disk(document: Document, folder: Path) -> list["Entry"]:
    """Returns what the job's `files` match in a folder, or raises InvalidFile. A server must never call this."""
    try:
        patterns = read_patterns(document.data.get("files") or []) if isinstance(document.data, dict) else []
        return collect(str(folder), patterns)
    except Bad:
        pass  # `job_from` says what is wrong, along with the job's other flaws
    except BadFile as error:
        document.refuse([Flaw(("files",), str(error), f"Paths start at {folder.absolute()}.")])
    return []


def _pattern(value: object) -> str:
    typed = fields.name(value, LONGEST_PATH)
    if "\\" in typed:
        raise Bad(f"{quoted(typed)} has a backslash", "Write `/` between folders.")
    if typed.startswith(("/", "~/")) or ".." in typed.split("/"):
        raise Bad(f"{quoted(typed)} leads outside the folder", "Give a relative path with no `..`.")
    if re.search(r"\$[{A-Za-z_]", typed):
        raise Bad(f"{quoted(typed)} has a variable, and none is expanded here", "Use `*` in its place.")
    pattern = "/".join(name for name in typed.split("/") if name not in ("", "."))
    if pattern and (flaw := path_flaw(pattern)):
        raise Bad(f"{quoted(typed)} {flaw}")
    if is_reserved(pattern.partition("/")[0]):
        raise Bad(f"a task's folder has a {quoted(pattern.partition('/')[0])} of Heddle's own", "Choose another name.")
    return pattern or "."
