"""The embedded cluster's process. `embedded.py` starts it in its folder, with the nodes as JSON on standard input."""

import hashlib
import json
import os
import secrets
import signal
import sys
import threading
import time
from pathlib import Path
from typing import IO

from heddle.local import files, machine, sandboxes
from heddle.local.agents import SHUTDOWN_GRACE
from heddle.local.master import Master
from heddle.local.server import Server
from heddle.local.state import Node
from heddle.mesos.credentials import basic_auth
from heddle.settings import Credential, EmbeddedNode

TICK = 0.1
SHORTEST_TICK = 0.005


def listen(port: int) -> Server:
    """On last time's port if it is free, because stored attempts name it as the place of their logs."""
    try:
        return Server(port)
    except OSError:
        return Server(0)


def start(folder: Path, plan: str) -> Master:
    specs = [EmbeddedNode(**node) for node in json.loads(plan)]
    resources = machine.measure(folder)
    layout = machine.lay_out(specs, resources)
    last = files.Card.read(folder)
    servers, nodes = [], []
    for spec, total, shared in zip(specs, layout.totals, layout.shared, strict=True):
        server = listen(last.agent_ports.get(spec.name, 0) if last else 0)
        node_id = f"agent-{hashlib.sha256(spec.name.encode()).hexdigest()[:12]}"
        server.node = Node(node_id, spec, server.port, folder / node_id, total, shared)
        sandboxes.collect_old(server.node.folder)
        servers.append(server)
        nodes.append(server.node)
    front = listen(0)
    master, secret = Master(nodes, resources, layout.quota), secrets.token_urlsafe()
    for server in [front, *servers]:
        server.master = master
        server.authorization = basic_auth(Credential(files.PRINCIPAL, secret))["Authorization"]
        threading.Thread(target=server.serve_forever, daemon=True).start()
    files.Card(os.getpid(), secret, front.port, {node.spec.name: node.port for node in nodes}, plan).write(folder)
    return master


def serve(master: Master, scheduler_lock: IO[str], signals: list[int]) -> None:
    """Until told to stop, or abandoned. In that case it keeps the lock, so that no scheduler joins a dying cluster."""
    attended = time.monotonic()
    while not signals:
        time.sleep(SHORTEST_TICK)
        master.allocation_due.wait(TICK)
        master.allocation_due.clear()
        with master.lock:
            master.allocate()
        if not files.lock(scheduler_lock):
            attended = time.monotonic()
            continue
        scheduler_lock.seek(0)
        if not master.agents.tasks or time.monotonic() - attended >= float(scheduler_lock.read() or 0):
            return
        files.unlock(scheduler_lock)


def stop(master: Master) -> None:
    with master.lock:
        master.close()
    deadline = time.monotonic() + SHUTDOWN_GRACE + 2
    while master.agents.executors and time.monotonic() < deadline:
        time.sleep(SHORTEST_TICK)


def main() -> None:
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.append(number))
    # The executor's bundle comes from the scheduler, on this machine.
    os.environ["no_proxy"] = f"127.0.0.1,localhost,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}"
    folder = Path.cwd()
    with (folder / files.SCHEDULER_LOCK).open() as scheduler_lock:
        master = start(folder, sys.stdin.read())
        try:
            serve(master, scheduler_lock, signals)
        finally:
            stop(master)
        os._exit(0)  # frees both locks at once


if __name__ == "__main__":
    main()
