"""The commands of `heddle`, and how a fault in one of them ends it."""

import atexit
import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from heddle.cli import (
    actions,
    admin,
    changes,
    cluster,
    files,
    jobs,
    kill,
    logs,
    nodes,
    results,
    run,
    schedules,
    secrets,
    server,
    simulate,
    submit,
    usage,
)
from heddle.cli.output import note, say
from heddle.client.errors import Failure

SECTIONS: dict[str, dict[str, Callable[..., None] | typer.Typer]] = {
    "Run jobs": {
        "run": run.run,
        "submit": submit.submit,
        "wait": actions.wait,
        "kill": kill.kill,
        "retry": changes.retry,
        "hold": changes.hold,
        "release": changes.release,
        "update": changes.update,
        "move": actions.move,
        "priority": actions.priority,
        "schedule": schedules.schedule,
        "secret": secrets.secret,
    },
    "Look at jobs": {
        "jobs": jobs.jobs,
        "status": jobs.status,
        "why": jobs.why,
        "logs": logs.logs,
        "get": results.get,
        "ls": results.ls,
        "tasks": jobs.tasks,
        "events": jobs.events,
        "spec": jobs.spec,
    },
    "Look at the cluster": {
        "queues": cluster.queues,
        "nodes": nodes.nodes,
        "usage": usage.usage,
        "info": cluster.info,
    },
    "Work with files": {
        "validate": files.validate,
        "simulate": simulate.simulate,
        "import": files.import_config,
        "schema": files.schema,
    },
    "Operate": {
        "serve": server.serve,
        "reload": admin.reload,
        "node": nodes.node,
        "token": admin.token,
        "audit": admin.audit,
        "backup": server.backup,
        "restore": server.restore,
        "teardown": admin.teardown,
        "framework": admin.framework,
    },
}
SPECIAL_PARSING: dict[str, dict[str, Any]] = {
    "priority": {"context_settings": {"ignore_unknown_options": True}},  # a negative priority looks like an option
    "submit": {"cls": submit.WithCommand},
}


class Sectioned(TyperGroup):
    """Lists the commands by section. Typer's own panels would load Rich and a Markdown parser to do so."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(100)) for name in names])


app = typer.Typer(
    name="heddle",
    cls=Sectioned,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="Commands find the scheduler through HEDDLE_URL and HEDDLE_TOKEN, or ~/.config/heddle/client.yaml.",
)
for section in SECTIONS.values():
    for name, command in section.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, **SPECIAL_PARSING.get(name, {}))(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.machinery import ExtensionFileLoader
        from importlib.metadata import version
        from importlib.util import find_spec

        core = find_spec("heddle.core.scheduler")
        build = "compiled" if core and isinstance(core.loader, ExtensionFileLoader) else "plain Python"
        say(f"heddle {version('heddle')} ({build})")
        raise typer.Exit


@app.callback()
def heddle(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A batch scheduler for Apache Mesos, with capacity queues, locality and gangs."""


def main() -> None:
    atexit.register(gc.freeze)  # the collector's last pass, over all that was imported, is a fifth of a quick command
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Each line is sent within the command, where Typer ends quietly on a broken pipe.
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        app(prog_name="heddle")
    except Exception as error:
        if (exit_code := _exit_code_for(error)) is None:
            raise
        note(str(error))
        sys.exit(exit_code)


def _exit_code_for(error: Exception) -> int | None:
    """None for a fault that only a traceback can explain."""
    if isinstance(error, Failure):
        return error.exit_code
    from heddle.spec.problems import InvalidFile

    if isinstance(error, InvalidFile):
        return 2
    from heddle.service.errors import CannotStart
    from heddle.store.errors import Misdirected, StoreError

    if isinstance(error, Misdirected):
        return 2
    return 1 if isinstance(error, CannotStart | StoreError | OSError) else None
