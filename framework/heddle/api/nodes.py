"""Routes that show nodes, and drain, resume or forget one. A node is named by its host name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Query

from heddle.api.context import Back, Backend, Caller
from heddle.api.errors import ApiError
from heddle.core.values import refusals
from heddle.core.values.events import DrainHost
from heddle.core.values.reasons import Code, Refused
from heddle.spec.problems import quoted, suggestion
from heddle.wire import answers, bodies

router = APIRouter(tags=["cluster"])


@router.get("/nodes")
def list_nodes(backend: Back) -> answers.Items[answers.Node]:
    """The agents, lost ones included, with what our tasks use of each and the offers held on it."""
    return answers.Items(items=[answers.Node.of(node) for node in backend.service.view_nodes()])


@router.get("/placements")
def list_placements(
    backend: Back, job: str | None = None, node: Annotated[list[str] | None, Query()] = None
) -> answers.Items[answers.Placement]:
    """Which jobs have tasks on which nodes now: those of one `job`, on these nodes, or all."""
    return answers.Items(items=list(map(answers.Placement.of, backend.service.view_placements(job, node or ()))))


@router.get("/nodes/{name}")
def show_node(backend: Back, name: str) -> answers.Host:
    """The agents of one host, which are one as a rule, and our tasks there."""
    with _suggesting(backend, name):
        if not (host := backend.service.view_host(name)).agents:
            raise Refused(refusals.UnknownNode(name))
    return answers.Host.of(host)


@router.post("/nodes/{name}/drain")
def drain_node(backend: Back, user: Caller, name: str, body: bodies.Drain | None = None) -> answers.Host:
    """Start no more of Heddle's tasks on the host. It replaces any earlier drain. For admins."""
    body = body or bodies.Drain()
    with _suggesting(backend, name):
        backend.service.drain(DrainHost(name, user, body.reason, body.deadline))
    return answers.Host.of(backend.service.view_host(name))


@router.post("/nodes/{name}/resume")
def resume_node(backend: Back, user: Caller, name: str) -> answers.Host:
    """End the host's drain, if it has one. For admins."""
    with _suggesting(backend, name):
        backend.service.resume(user, name)
    return answers.Host.of(backend.service.view_host(name))


@router.delete("/nodes/{name}", status_code=204)
def forget_node(backend: Back, user: Caller, name: str) -> None:
    """Take a lost host off the list, with any drain. For admins."""
    with _suggesting(backend, name):
        backend.service.forget(user, name)


@contextmanager
def _suggesting(backend: Backend, name: str) -> Iterator[None]:
    """Adds the closest name to the refusal of an unknown one."""
    try:
        yield
    except Refused as refusal:
        if refusal.reason.code is not Code.UNKNOWN_NODE:
            raise
        known = dict.fromkeys(node.hostname for node in backend.service.view_nodes())
        fix = suggestion(name, known) if known else "The scheduler knows none yet."
        raise ApiError(404, Code.UNKNOWN_NODE.value, f"There is no node {quoted(name)}. {fix}") from None
