"""Clocks and gauges."""

import gc
import multiprocessing
import os
import re
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import ParamSpec, TypeVar

from heddle.cli import GC_THRESHOLDS
from heddle.core.values.commands import Decision, Launch
from heddle.core.values.events import Event
from heddle.sim.cluster import Cluster

P = ParamSpec("P")
T = TypeVar("T")


class TimedCluster(Cluster):
    """Counts the CPU time of the core alone: `apply` and `decide`, but not the simulated master around them."""

    core_seconds = 0.0
    seconds_to_last_launch = 0.0
    longest_batch = 0.0
    launches = 0

    def start_timing(self) -> None:
        gc.set_threshold(*GC_THRESHOLDS)  # as in `heddle serve`
        gc.collect()
        self.core_seconds = self.seconds_to_last_launch = self.longest_batch = 0.0
        self.launches = 0

    def consult(self, events: Sequence[Event]) -> Decision:
        start = time.process_time()
        decision = super().consult(events)
        seconds = time.process_time() - start
        self.core_seconds, self.longest_batch = self.core_seconds + seconds, max(self.longest_batch, seconds)
        if launches := sum(len(command.attempts) for command in decision.commands if isinstance(command, Launch)):
            self.launches += launches
            self.seconds_to_last_launch = self.core_seconds
        return decision


def peak_megabytes(pid: int | str = "self") -> float:
    """The most memory that a process has had resident."""
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def cpu_seconds(pid: int) -> tuple[float, float]:
    """Returns the CPU time of a process, and that of the children which it has reaped."""
    user, system, reaped_user, reaped_system = (int(each) / os.sysconf("SC_CLK_TCK") for each in _stat(pid)[11:15])
    return user + system, reaped_user + reaped_system


def children_of(parents: Collection[int]) -> list[int]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in pids if int(_stat(pid)[1]) in parents]


def _stat(pid: int) -> list[str]:
    """Returns the fields that follow the name in /proc/PID/stat, or zeros if the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ["0"] * 15


def in_new_process(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """So that what ran before leaves no mark on its memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()
