"""Commands that work on the scheduler's own machine and files."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from heddle.cli import phrases
from heddle.cli.options import AsJson, ConfigFile
from heddle.cli.output import note, print_json, say

if TYPE_CHECKING:
    from heddle.settings import Config


def config_in(path: Path | None) -> "Config":
    from heddle.settings import Config
    from heddle.spec.config import load_config

    if path:
        return load_config(path)
    if os.path.exists("heddle.yaml"):
        note("Using the defaults. To use the heddle.yaml in this folder, add: --config heddle.yaml")
    return Config()


def serve(config: ConfigFile = None) -> None:
    """Run the scheduler. With no Mesos master in the config, it starts the embedded cluster."""
    with _never_collected():
        loaded = config_in(config)
        from heddle.app import assembly

    assembly.serve(loaded, config)


@contextmanager
def _never_collected() -> Iterator[None]:
    """Keeps the garbage collector from ever walking what the block builds, for modules that last to the end."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


def backup(
    destination: Annotated[Path, typer.Argument(metavar="FILE", help="The copy to write.")], config: ConfigFile = None
) -> None:
    """Copy the SQLite store, even while the scheduler runs."""
    from heddle.service import offline
    from heddle.service.secret_keys import Keys

    settings = config_in(config)
    offline.backup(settings, destination)
    note(f"The store is copied to {destination}.")
    note(f"It leaves out the content of jobs' files and outputs. To keep that too, now copy {settings.file_store}.")
    if (key_file := Keys(settings).file).exists():
        note(f"The copy's secrets can't be read without {key_file}, which is not in it. Keep that file apart.")


def restore(
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="From `heddle backup`. None on PostgreSQL."),
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Go back to a backup, with its unfinished jobs on hold. Prints their ids. Stop the scheduler first."""
    from heddle.service import offline

    settings = config_in(config)
    restored = offline.restore(settings, source)
    if as_json:
        replaced = restored.replaced and str(restored.replaced)
        return print_json({"held": restored.held, "as_of": restored.as_of, "replaced": replaced})
    for job_id in restored.held:
        say(job_id)
    note(f"The store is restored to its state of {phrases.moment(restored.as_of)}.")
    if restored.replaced:
        note(f"The store that it replaces is kept in {restored.replaced}.")
    if restored.held:
        note(f"On hold: {phrases.counted(len(restored.held), 'unfinished job')}, whose tasks may have run since.")
        note("Start the scheduler. Then `heddle release` each job that should go on, and `heddle kill` the others.")
    if not (settings.state_dir / offline.ADMIN_TOKEN).exists():
        note("`heddle token recover` writes an admin token on this machine.")
