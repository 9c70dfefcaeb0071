"""Starting the embedded cluster, finding it again after a crash, and stopping it."""

import json
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from heddle.local import files
from heddle.local.files import Card
from heddle.settings import Config, Credential, MesosSettings

log = logging.getLogger(__name__)

PATIENCE = 600.0  # for how long tasks go on running with no scheduler
START_TIMEOUT = 60.0
STOP_TIMEOUT = 8.0


class ClusterError(Exception):
    pass


@contextmanager
def embedded_cluster(config: Config, *, outlive: bool, patience: float = PATIENCE) -> Iterator[MesosSettings]:
    """Yield the settings that reach the cluster, and stop it with all its tasks afterwards.

    With `outlive`, a scheduler that is killed, or ends by an error, leaves the tasks running for its successor.
    """
    folder = config.state_dir.resolve() / "cluster"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / files.SCHEDULER_LOCK).open("a") as presence:
        if not files.lock(presence, STOP_TIMEOUT):
            raise ClusterError(f"another scheduler is using the embedded cluster in {folder}")
        presence.truncate(0)
        print(patience if outlive else 0, file=presence, flush=True)
        plan = json.dumps([asdict(node) for node in config.embedded_nodes])
        process = _start(folder, plan)
        card = _wait_for_card(folder, process)
        if card.plan != plan:
            log.warning("The embedded cluster is still running, and keeps its nodes until it is next stopped")
        crashed = False
        try:
            yield _settings(config.mesos, card)
        except Exception:
            crashed = True
            raise
        finally:
            if not (crashed and outlive):
                _stop(folder, card, process)


def _start(folder: Path, plan: str) -> subprocess.Popen[bytes] | None:
    """None if it is running already."""
    with (folder / files.CLUSTER_LOCK).open("a") as alive, (folder / files.LOG).open("ab") as output:
        if not files.lock(alive):
            return None
        if last := Card.read(folder):
            replace(last, pid=0).write(folder)
        # In a session of its own, so that Ctrl-C reaches only the scheduler, which stops things in order.
        process = subprocess.Popen(
            [sys.executable, "-m", "heddle.local"],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[alive.fileno()],
            start_new_session=True,
        )
    assert process.stdin
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(plan.encode())
    return process


def _wait_for_card(folder: Path, process: subprocess.Popen[bytes] | None) -> Card:
    deadline = time.monotonic() + START_TIMEOUT
    while not ((card := Card.read(folder)) and card.pid):
        if time.monotonic() > deadline or (process and process.poll() is not None):
            raise ClusterError(f"the embedded cluster did not start; see {folder / files.LOG}")
        time.sleep(0.01)
    return card


def _stop(folder: Path, card: Card, process: subprocess.Popen[bytes] | None) -> None:
    with suppress(FileNotFoundError, ProcessLookupError), (folder / files.CLUSTER_LOCK).open() as alive:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if not files.lock(alive):  # while the lock is held, the pid is still the cluster's
                os.kill(card.pid, number)
                files.lock(alive, STOP_TIMEOUT)
    if process:
        process.wait()


def _settings(configured: MesosSettings, card: Card) -> MesosSettings:
    credential = Credential(files.PRINCIPAL, card.secret)
    return replace(
        configured,
        masters=(f"http://127.0.0.1:{card.port}",),
        scheme="http",
        rack_attribute="rack",
        credential=credential,
        operator_credential=credential,
        agent_credential=credential,
        # The one Python that this machine is sure to have.
        python=sys.executable if configured.python == MesosSettings().python else configured.python,
    )
