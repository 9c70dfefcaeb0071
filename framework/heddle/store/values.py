"""What the store takes and gives, beside the core's own records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Generic, TypeVar

from heddle.core.values.commands import RealUse
from heddle.core.values.indexes import Indexes
from heddle.core.values.job_spec import User
from heddle.core.values.records import AttemptRecord, FlatReason, GroupLimits, JobState
from heddle.core.values.views import GroupProgress

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: Sequence[T]
    next: str | None  # the cursor of the following page, if there is one


@dataclass(slots=True)  # lists have them by the thousand, and a frozen one takes three times as long to build
class JobSummary:
    id: str
    name: str
    user: str
    queue: str
    priority: int
    state: JobState
    submitted: float
    started: float | None
    ended: float | None
    reason: FlatReason | None
    expires: float | None
    ending: JobState | None
    placeholders_replaced: int
    placeholders_timed_out: int
    placeholders_lost: int
    resource_seconds: Mapping[str, float] | None  # None until it has ended
    held_by: str | None
    awaited: tuple[str, ...]
    reopened: float | None
    cancelled: Mapping[int, Indexes]
    limits: Mapping[int, GroupLimits]
    tasks: int
    groups: tuple[GroupProgress, ...] | None  # None until it has ended


@dataclass(frozen=True, slots=True)
class Claimed:
    """The job that an idempotency key has been used for."""

    job_id: str
    queue: str
    digest: str


@dataclass(frozen=True, slots=True)
class JobEvent:
    time: float
    kind: str
    attempt: AttemptRecord | None = None
    by: str | None = None
    detail: str = ""


@dataclass(frozen=True, slots=True)
class UsageTotal:
    queue: str
    user: str
    seconds: Mapping[str, float]  # CPU-seconds, MiB-seconds and so on
    real_use: RealUse = field(default_factory=RealUse)


@dataclass(frozen=True, slots=True)
class TokenInfo:
    id: str
    user: User
    created: float


@dataclass(frozen=True, slots=True)
class IssuedToken:
    secret: str = field(repr=False)
    info: TokenInfo


@dataclass(frozen=True, slots=True)
class SecretInfo:
    owner: str
    name: str
    changed: float
    changed_by: str


@dataclass(frozen=True, slots=True)
class StoredSecret(SecretInfo):
    key_id: str
    ciphertext: bytes = field(repr=False)


class Action(StrEnum):
    KILL = "kill_requested"
    KILL_TASKS = "tasks_killed"
    RETRY = "retried"
    HOLD = "held"
    RELEASE = "released"
    UPDATE = "updated"
    MOVE = "moved"
    PRIORITY = "priority"
    RELOAD = "reload"
    CREATE_TOKEN = "token_created"
    REVOKE_TOKEN = "token_revoked"
    RESET_ADMIN_TOKEN = "admin_token_reset"
    SET_SECRET = "secret_set"
    REMOVE_SECRET = "secret_removed"
    USE_SECRETS = "secrets_used"
    ADD_SCHEDULE = "schedule_added"
    UPDATE_SCHEDULE = "schedule_updated"
    PAUSE_SCHEDULE = "schedule_paused"
    RESUME_SCHEDULE = "schedule_resumed"
    RUN_SCHEDULE = "schedule_run"
    REMOVE_SCHEDULE = "schedule_removed"
    DRAIN_NODE = "node_drained"
    RESUME_NODE = "node_resumed"
    FORGET_NODE = "node_forgotten"
    RESTORE = "restored"
    TEARDOWN = "teardown"
    REGISTER_ANEW = "framework_renewed"


@dataclass(frozen=True, slots=True)
class AuditLine:
    time: float
    user: str
    action: Action
    job_id: str | None = None
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Marks:
    """What a leader leaves for the next, beside the jobs."""

    clock: float
    last_job: int
    framework_id: str | None
    framework_removed: bool
