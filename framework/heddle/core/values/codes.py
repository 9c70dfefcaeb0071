"""The codes of reasons, which are public and stable, and the base of the classes that hold their facts."""

from dataclasses import dataclass
from enum import StrEnum
from typing import dataclass_transform


class Code(StrEnum):
    # Waiting for what may never come.
    NEVER_FITS = "never_fits"
    NO_MATCHING_NODE = "no_matching_node"
    GANG_TOO_BIG = "gang_too_big"
    OVER_QUEUE_MAX = "over_queue_max"
    # Waiting under a limit.
    QUEUE_MAX = "queue_max"
    USER_LIMIT = "user_limit"
    USER_CAP = "user_cap"
    GROUP_CAP = "group_cap"
    MAX_RUNNING_JOBS = "max_running_jobs"
    CANNOT_BORROW = "cannot_borrow"
    SPREAD_LIMIT = "spread_limit"
    # Waiting on purpose.
    HELD = "held"
    DEPENDENCY = "dependency"
    MAX_PARALLEL = "max_parallel"
    AFTER = "after"
    BACKOFF = "backoff"
    LOCALITY = "locality"
    RETRY_ELSEWHERE = "retry_elsewhere"
    RESERVED = "reserved"
    PREEMPTING = "preempting"
    IN_SERIES = "in_series"
    FETCHING = "fetching"
    SUSPENDED = "suspended"
    GANG_COLLECTING = "gang_collecting"
    GANG_PACKING = "gang_packing"
    GANG_RESTARTING = "gang_restarting"
    UNREACHABLE = "unreachable"
    # Waiting for room.
    OTHER_QUEUES_FIRST = "other_queues_first"
    JOBS_AHEAD = "jobs_ahead"
    GANG_AHEAD = "gang_ahead"
    GUARANTEES_FIRST = "guarantees_first"
    GUARANTEE_FULL = "guarantee_full"
    ROOM_HELD = "room_held"
    RESUMING_FIRST = "resuming_first"
    NO_ROOM = "no_room"
    NO_VICTIMS = "no_victims"
    NODES_UNAVAILABLE = "nodes_unavailable"
    NO_OFFER = "no_offer"
    NO_MASTER = "no_master"
    LAUNCHES_PAUSED = "launches_paused"
    # Beside any of those.
    SHORTEST_FIRST = "shortest_first"
    EXPECTED_START = "expected_start"
    # Ended.
    TASK_FAILED = "task_failed"
    TASK_LOST = "task_lost"
    TASKS_KILLED = "tasks_killed"
    KILLED = "killed"
    LIFETIME = "lifetime"
    GANG_TIMEOUT = "gang_timeout"
    DEPENDENCY_FAILED = "dependency_failed"
    # Accepted, with a warning.
    GRACE_CUT = "grace_cut"
    # Refused.
    UNKNOWN_JOB = "unknown_job"
    UNKNOWN_DEPENDENCY = "unknown_dependency"
    JOB_ENDING = "job_ending"
    UNKNOWN_NODE = "unknown_node"
    NODE_NOT_LOST = "node_not_lost"
    UNKNOWN_TASK = "unknown_task"
    NOTHING_TO_KILL = "nothing_to_kill"
    NOTHING_TO_RETRY = "nothing_to_retry"
    NOT_RESTARTABLE = "not_restartable"
    WHOLE_GANG = "whole_gang"
    MAX_LIFETIME = "max_lifetime"
    PROMISED_START = "promised_start"
    DENIED = "denied"
    NO_QUEUE = "no_queue"
    UNKNOWN_QUEUE = "unknown_queue"
    AMBIGUOUS_QUEUE = "ambiguous_queue"
    BAD_QUEUE_NAME = "bad_queue_name"
    NOT_A_LEAF = "not_a_leaf"
    QUEUE_CLOSED = "queue_closed"
    QUEUE_IN_USE = "queue_in_use"
    TOO_MANY_QUEUES = "too_many_queues"
    MAX_JOBS = "max_jobs"
    NO_HEADROOM = "no_headroom"
    MAX_TASK = "max_task"
    MAX_PRIORITY = "max_priority"
    LABEL_DENIED = "label_denied"
    UNKNOWN_RESOURCE = "unknown_resource"


@dataclass_transform(frozen_default=True)
class Facts:
    """Makes each subclass a dataclass, which mypy treats as frozen. One with several codes has `code` as a field.

    All share these methods, since generating them for each class would slow every start.
    """

    code: Code

    def __init_subclass__(cls, code: Code | None = None) -> None:
        if code:
            cls.code = code
        cls.__doc__ = cls.__doc__ or cls.__name__  # or else `dataclass` works out a signature for it
        dataclass(eq=False, repr=False)(cls)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((type(self), *vars(self).values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"
