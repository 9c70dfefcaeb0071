"""Uploads a job's files and downloads its outputs, with a progress bar, through a restart of the scheduler."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from heddle import words
from heddle.cli import phrases
from heddle.cli.errors import Failure, Invalid
from heddle.cli.output import Json, console, note
from heddle_executor import listing
from heddle_executor.connections import Rejected, Transient
from heddle_executor.transfers import Lost, Transfer

if TYPE_CHECKING:
    from heddle.cli.client import Client
    from heddle_executor.contract import Entry

T = TypeVar("T")

PATIENCE = 60.0  # seconds in which no file gets through
PAUSE = 1.0
PAGE = 1000
FULL = 507


@dataclass(frozen=True, slots=True)
class Upload:
    folder: Path
    entries: Sequence["Entry"]

    def send(self, client: "Client", quiet: bool = False) -> str:
        """Uploads what the store lacks, and returns the id to submit the job with."""
        sizes: dict[str, int] = {}

        def step() -> str:
            answer = client.post("files", entries=self.entries)
            sizes.update((link["path"], link["size"]) for link in answer["uploads"])
            bar.expect(sum(sizes.values()))
            transfer.upload(answer["uploads"])
            return str(answer["id"])

        with _faults(), Bar("Reading", quiet) as bar:
            bar.expect(sum(entry["size"] for entry in self.entries))
            listing.add_hashes(str(self.folder), self.entries, bar.advance)
        with _faults(), Bar("Uploading", quiet) as bar:
            transfer = Transfer(str(self.folder), client.connections(), bar.show)
            set_id = _persist(step, transfer, client)
        if not quiet:
            kept = sum(not entry["folder"] for entry in self.entries) - len(sizes)
            stored = f" The store already had {phrases.counted(kept, 'file')}." if kept else ""
            note(f"Uploaded {_amount(list(sizes.values())) if sizes else 'nothing'}.{stored}")
        return set_id


def save_outputs(client: "Client", job_id: str, to: Path, quiet: bool = False, **task: object) -> list[Json]:
    """Downloads the outputs of a job, or of the tasks that `group` and `index` name. Returns their entries."""
    saved: dict[str, Json] = {}

    def step(cursor: str | None) -> Any:
        page = client.get("jobs", job_id, "outputs", **task, cursor=cursor, limit=PAGE)
        for link in page["items"]:
            saved[link["path"]] = {key: link[key] for key in ("path", "folder", "mode", "size", "sha256")}
        bar.expect(sum(entry["size"] for entry in saved.values()))
        transfer.download(page["items"])
        return page["next"]

    with _faults(), Bar("Downloading", quiet) as bar:
        transfer, cursor = Transfer(str(to), client.connections(), bar.show), None
        while cursor := _persist(partial(step, cursor), transfer, client):
            pass
    if saved and not quiet:
        note(f"Saved {_amount([entry['size'] for entry in saved.values() if not entry['folder']])} in {to}.")
    return list(saved.values())


def check_target(to: Path) -> None:
    nearest = next(path for path in (to.absolute(), *to.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise Invalid(f"Outputs can't be saved in {to}, since {nearest} is not a folder that you may write. See --to.")


class Bar:
    """Shows bytes moved on stderr, if that is a terminal. Any thread may call it."""

    def __init__(self, title: str, quiet: bool) -> None:
        from rich import progress

        columns = (progress.TextColumn(title), progress.BarColumn(), progress.DownloadColumn(binary_units=True))
        pace = (progress.TransferSpeedColumn(), progress.TimeRemainingColumn())
        self._shown = not quiet and console(stderr=True).is_interactive
        self._progress = progress.Progress(*columns, *pace, console=console(stderr=True), transient=True)
        self._task = self._progress.add_task(title, total=None)
        self._moved: dict[str, int] = {}

    def __enter__(self) -> "Bar":
        if self._shown:
            self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._progress.stop()

    def expect(self, total: int) -> None:
        self._progress.update(self._task, total=total)

    def advance(self, count: int) -> None:
        self._progress.advance(self._task, count)

    def show(self, path: str, moved: int) -> None:
        self.advance(moved - self._moved.get(path, 0))
        self._moved[path] = moved


def _persist(step: Callable[[], T], transfer: Transfer, client: "Client") -> T:
    """Returns the result of `step`, which asks for new links at each try."""
    done, since, remarked = len(transfer.done), None, False
    while True:
        try:
            return step()
        except Transient as fault:
            if since is None or len(transfer.done) > done:
                done, since = len(transfer.done), time.monotonic()
                continue
            sentence = f"{str(fault)[0].upper()}{str(fault)[1:].rstrip('.')}."
            if time.monotonic() - since > PATIENCE or (isinstance(fault, Rejected) and fault.status == FULL):
                raise Failure(f"{sentence}\nThe same command goes on from where this one stopped.") from None
            if not remarked:
                client.on_delay(f"{sentence} Still trying.")
            remarked = True
            time.sleep(PAUSE)


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except listing.BadFile as error:
        raise Invalid(f"{error}.") from None
    except Lost as error:
        raise Failure(f"{str(error)[0].upper()}{str(error)[1:]}. An operator may have a backup.") from None


def _amount(sizes: Sequence[int]) -> str:
    return f"{phrases.counted(len(sizes), 'file')} ({words.size(sum(sizes))})"
