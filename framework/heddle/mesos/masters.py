"""Reaching whichever master leads."""

import json
import socket
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any
from urllib.parse import urlsplit

from heddle.mesos import sockets
from heddle.mesos.credentials import basic_auth
from heddle.mesos.errors import Denied, MesosError
from heddle.settings import Credential, MesosSettings

SCHEDULER_API = "/api/v1/scheduler"
OPERATOR_API = "/api/v1"
JSON_HEADERS = {"Content-Type": "application/json", "Accept": "application/json"}
ANSWER_TIMEOUT = 10.0
MAX_REDIRECTS = 3


@dataclass(frozen=True, slots=True)
class Answer:
    """A response whose body is still to be read. Its socket is at hand, so a stream can be given another timeout."""

    master: str  # that answered, after any redirects
    response: HTTPResponse
    sock: socket.socket

    def close(self) -> None:
        self.response.close()
        self.sock.close()


def complaint(master: str, call: str, status: int, text: str) -> MesosError:
    if status == 401:
        return Denied(f"{master} wants other credentials for {call}: check `principal` and `secret` under `mesos`")
    kind = Denied if status in (400, 403) else MesosError
    return kind(f"{master} answered {call} with {status}: {' '.join(text[:300].split())}".rstrip(": "))


class Masters:
    def __init__(self, settings: MesosSettings, on_election: Callable[[], None] = lambda: None) -> None:
        self._settings = settings
        self._election = None
        if settings.zookeeper:
            from heddle.mesos.zookeeper import Election

            self._election = Election(settings.zookeeper, on_election)
        self._known = list(settings.masters)  # the only ones that are ever sent a credential

    def candidates(self) -> list[str]:
        """The masters to try, likeliest first."""
        if self._election:
            try:
                self._known = [f"{self._settings.scheme}://{address}" for address in self._election.leader()]
            except MesosError:
                if not self._known:  # else the last leader is the best guess
                    raise
        return self._known

    def is_deposed(self, master: str) -> bool:
        """A frozen leader keeps its stream open, and ZooKeeper knows of its successor long before heartbeats tell."""
        return self._election is not None and master.lower() not in map(str.lower, self.candidates())

    def demote(self, master: str) -> None:
        """Try it last from now on: a frozen master takes a whole timeout to tell from a live one."""
        self._known = sorted(self._known, key=master.__eq__)

    def post(
        self,
        master: str,
        path: str,
        call: Mapping[str, Any],
        credential: Credential | None,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Answer:
        """Send a call, following redirects. The answer is a success, and its body is still to be read."""
        headers = {**JSON_HEADERS, **basic_auth(credential), **(headers or {})}
        for _ in range(MAX_REDIRECTS + 1):
            try:
                answer = self._send(master, path, call, headers, timeout or ANSWER_TIMEOUT)
                if (status := answer.response.status) in (200, 202):
                    return answer
                with closing(answer):
                    if status != 307:
                        raise complaint(master, call["type"], status, answer.response.read().decode(errors="replace"))
            except (OSError, HTTPException, ValueError) as error:  # the last, for a redirect to a malformed address
                raise MesosError(f"{master} is not answering: {error}") from error
            master = self._redirected(master, answer.response.getheader("Location", ""), credential)
        raise MesosError(f"the masters keep redirecting to each other, lastly to {master}")

    def _send(
        self, master: str, path: str, call: Mapping[str, Any], headers: Mapping[str, str], timeout: float
    ) -> Answer:
        url = urlsplit(master)
        connection = HTTPConnection(url.netloc)
        sock = connection.sock = sockets.connect(url, self._settings.ca_file, timeout)
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            connection.request("POST", path, json.dumps(call).encode(), headers)
            answer = Answer(master, connection.getresponse(), sock)
            on_failure.pop_all()
        return answer

    def _redirected(self, master: str, location: str, credential: Credential | None) -> str:
        """The scheme stays ours whatever the location says, so that TLS can't be redirected away."""
        leader = f"{urlsplit(master).scheme}://{urlsplit(location).netloc}"
        if credential and leader.lower() not in map(str.lower, self._known):
            raise Denied(f"{master} redirects to {leader}, which gets no credentials until `mesos.master` lists it")
        return leader

    def close(self) -> None:
        if self._election:
            self._election.close()
