"""Commands that work on files alone, with no scheduler."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from heddle.cli.options import AsJson, Variables, variables
from heddle.cli.output import Json, note, print_json, say


class Kind(StrEnum):
    JOB = "job"
    CONFIG = "config"


def validate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Job, config or scenario files.")],
    config: Annotated[
        Path | None, typer.Option("--config", "-c", metavar="FILE", help="Also check jobs against this config.")
    ] = None,
    env: Variables = None,
    as_json: AsJson = False,
) -> None:
    """Check job, config and scenario files, offline."""
    from heddle.app.validate import validate_file
    from heddle.spec.problems import InvalidFile

    results: list[Json] = []
    for file in files:
        try:
            verdict = validate_file(file, config, variables(env))
        except InvalidFile as error:
            results.append({"file": str(file), "valid": False, "problems": [asdict(each) for each in error.problems]})
            note(str(error))
            continue
        results.append({"file": str(file), "valid": True, "problems": [], **asdict(verdict)})
        if not as_json:
            say(f"{file}: a valid {verdict.kind}: {verdict.summary}")
            for remark in verdict.notes:
                note(f"note: {remark}")
        for warning in verdict.warnings:
            note(f"warning: {warning}")
    if as_json:
        print_json(results if len(files) > 1 else results[0])
    if not all(result["valid"] for result in results):
        raise typer.Exit(2)


def import_config(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="capacity-scheduler.xml or YuniKorn's queues.yaml.")],
    partition: Annotated[str | None, typer.Option(help="Which of a YuniKorn file's partitions to take.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a YARN or YuniKorn queue config as a Heddle config. What has no counterpart is named on stderr."""
    from heddle.spec.importers import import_file

    imported = import_file(file, partition)
    if as_json:
        return print_json(asdict(imported))
    say(imported.text.removesuffix("\n"))
    for remark in imported.notes:
        note(remark)


def schema(
    kind: Annotated[Kind, typer.Argument(help="The kind of file.")],
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """Print the JSON Schema of job or config files, for an editor."""
    from heddle.app.schema import schema_text

    say(schema_text("job" if kind is Kind.JOB else "config").removesuffix("\n"))
