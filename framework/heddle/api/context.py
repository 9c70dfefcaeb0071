"""What routes are handed: the service, the caller, and the job that a path names."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, TypeAlias

from fastapi import Depends, Query, Request
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from heddle.api.agent_reads import AgentReads
from heddle.api.errors import ApiError
from heddle.api.file_work import FileWork
from heddle.api.intake import Intake
from heddle.api.rate import RateLimit
from heddle.core.values import refusals
from heddle.core.values.job_spec import JobSpec, User
from heddle.core.values.reasons import Code, Refused
from heddle.files.files import Files
from heddle.mesos.sandbox import Sandboxes
from heddle.service.errors import Standby
from heddle.service.service import Service
from heddle.service.status import Role
from heddle.spec.problems import quoted, suggestion
from heddle.store.job_filter import Matching
from heddle.store.values import JobSummary

# The gate has checked the token already. This puts it in the OpenAPI document.
BEARER = Depends(HTTPBearer(auto_error=False))
WHOLE_SPECS = 4  # kept for paging through tasks' variables. One can take hundreds of megabytes
_parameters_by_route: dict[str, list[str]] = {}


class Backend:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.store = service.store
        self.files = Files(self.store.catalog, lambda: service.config, service.now)
        self.file_work, self.output_work = FileWork(), FileWork()  # for users, and for executors
        self.submissions = RateLimit()
        self.intake = Intake()
        self.sandboxes = Sandboxes(service.mesos)
        self.agent_reads = AgentReads()
        self.outline = lru_cache(maxsize=256)(self._outline)
        self._specs = lru_cache(maxsize=WHOLE_SPECS)(self.store.jobs.get)
        self._decoding = threading.Lock()

    def summary(self, job_id: str) -> JobSummary:
        if job := self.store.jobs.summary(job_id):
            return job
        raise _unknown(job_id)

    def present_outline(self, job: JobSummary) -> JobSpec:
        """Returns the outline with the limits that updates have set."""
        outline = self.outline(job.id)
        groups = (job.limits[n].applied_to(each) if n in job.limits else each for n, each in enumerate(outline.groups))
        return replace(outline, groups=tuple(groups)) if job.limits else outline

    def whole_spec(self, job_id: str) -> JobSpec:
        with self._decoding:  # so that only one thread at a time builds one
            if job := self._specs(job_id):
                return job.spec
        raise _unknown(job_id)

    def require_leader(self) -> None:
        """Raises on a standby, for the routes that need no core but must not be served by two schedulers."""
        if (status := self.service.status()).role is Role.STANDBY:
            raise Standby(status.leader_url)

    def may_manage(self, user: User, job: JobSummary) -> bool:
        return self.service.may_manage(user, job.user, job.queue)

    def require_manager(self, user: User, job: JobSummary, what: str) -> None:
        if not self.may_manage(user, job):
            message = f"Only the job's owner, {job.user}, or an admin of {job.queue} may read its {what}."
            raise ApiError(403, Code.DENIED.value, message)

    def queue_path(self, name: str) -> str:
        """The full path that a filter means. The queue may be gone, since jobs outlive queues."""
        path = name if name.partition(".")[0] == "root" else f"root.{name}"
        if name == path:
            return path
        queues = self.service.view_queues()
        if any(queue.path == path for queue in queues):
            return path
        leaves = sorted({queue.path for queue in queues if queue.leaf})
        if len(matches := [leaf for leaf in leaves if leaf.endswith(f".{name}")]) > 1:
            raise Refused(refusals.AmbiguousQueue(name, tuple(matches)))
        if matches:
            return matches[0]
        if self.store.jobs.page(Matching(queue=path), limit=1).items:
            return path
        known = dict.fromkeys(queue.path.removeprefix("root.") for queue in queues)
        raise ApiError(422, Code.UNKNOWN_QUEUE.value, f"There is no queue {quoted(name)}. {suggestion(name, known)}")

    def _outline(self, job_id: str) -> JobSpec:
        """Its spec without the bulk, to be cached: a spec can be megabytes, and never changes."""
        if spec := self.store.jobs.outline(job_id):
            return spec
        raise _unknown(job_id)


def position_of(spec: JobSpec, group: str) -> int:
    names = [each.name for each in spec.groups]
    if group not in names:
        raise ApiError(404, "unknown_group", f"The job has no task group {quoted(group)}. {suggestion(group, names)}")
    return names.index(group)


def _unknown(job_id: str) -> Refused:
    return Refused(refusals.UnknownJob(job_id))


@contextmanager
def checking_cursor() -> Iterator[None]:
    try:
        yield
    except (ValueError, OverflowError):
        raise ApiError(422, "invalid_input", "The cursor is not valid. Pass the `next` of the page before.") from None


async def refuse_unknown_parameters(request: Request) -> None:
    """FastAPI ignores them, so a misspelt `dry_run` would reload, and a misspelt filter would list every job."""
    if not request.query_params:
        return
    known = _query_parameters(request.scope["route"])
    for name in request.query_params:
        if name not in known:
            fix = suggestion(name, known) if known else "It takes none."
            raise ApiError(422, "invalid_input", f"This route has no parameter {quoted(name)}. {fix}")


def _query_parameters(route: APIRoute) -> list[str]:
    """Returns the names that the route's OpenAPI entry gives. The whole document takes too long to build for this."""
    if route.name not in _parameters_by_route:
        [path] = get_openapi(title=route.name, version="1", routes=[route])["paths"].values()
        parameters = [each for operation in path.values() for each in operation.get("parameters", ())]
        _parameters_by_route[route.name] = [each["name"] for each in parameters if each["in"] == "query"]
    return _parameters_by_route[route.name]


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


async def _caller(request: Request) -> User:
    user: User = request.state.user
    return user


Back: TypeAlias = Annotated[Backend, Depends(_backend)]
Caller: TypeAlias = Annotated[User, Depends(_caller)]
Limit: TypeAlias = Annotated[int, Query(ge=1, le=1000)]
Cursor: TypeAlias = Annotated[str | None, Query(max_length=100, description="The `next` of the page before.")]
