"""Commands that work on the scheduler's own machine and files."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from heddle.cli.options import ConfigFile
from heddle.cli.output import note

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
    loaded = config_in(config)
    from heddle.app import assembly

    assembly.serve(loaded, config)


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
