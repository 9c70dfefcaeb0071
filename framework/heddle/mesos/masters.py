"""Reaching whichever master leads."""

import json
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

import requests

from heddle.mesos.credentials import basic_auth
from heddle.mesos.errors import Denied, MesosError
from heddle.mesos.zookeeper import Election
from heddle.settings import Credential, MesosSettings

SCHEDULER_API = "/api/v1/scheduler"
OPERATOR_API = "/api/v1"
JSON_HEADERS = {"Content-Type": "application/json", "Accept": "application/json"}
CONNECT_TIMEOUT = 3.0
ANSWER_TIMEOUT = 10.0
MAX_REDIRECTS = 3


def origin_of(response: requests.Response) -> str:
    url = urlsplit(response.url)
    return f"{url.scheme}://{url.netloc}"


def complaint(master: str, call: str, status: int, text: str) -> MesosError:
    if status == 401:
        return Denied(f"{master} wants other credentials for {call}: check `principal` and `secret` under `mesos`")
    kind = Denied if status in (400, 403) else MesosError
    return kind(f"{master} answered {call} with {status}: {' '.join(text[:300].split())}".rstrip(": "))


class Masters:
    def __init__(self, settings: MesosSettings, on_election: Callable[[], None] = lambda: None) -> None:
        self._settings = settings
        self._election = Election(settings.zookeeper, on_election) if settings.zookeeper else None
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
    ) -> requests.Response:
        """Send a call, following redirects. The answer is a success, and its body is still to be read."""
        headers = {**JSON_HEADERS, **basic_auth(credential), **(headers or {})}
        for _ in range(MAX_REDIRECTS + 1):
            try:
                response = self._send(master + path, call, headers)
                if response.status_code in (200, 202):
                    return response
                with response:
                    if response.status_code != 307:
                        raise complaint(master, call["type"], response.status_code, response.text)
            except OSError as error:  # which all of requests's errors are
                raise MesosError(f"{master} is not answering: {_first_cause(error)}") from error
            master = self._redirected(master, response.headers.get("Location", ""), credential)
        raise MesosError(f"the masters keep redirecting to each other, lastly to {master}")

    def _send(self, url: str, call: Mapping[str, Any], headers: Mapping[str, str]) -> requests.Response:
        with requests.Session() as session:
            session.trust_env = False  # a proxy or .netrc that is meant for the web has no business here
            return session.post(
                url,
                data=json.dumps(call),
                headers=headers,
                verify=str(self._settings.ca_file) if self._settings.ca_file else True,
                timeout=(CONNECT_TIMEOUT, ANSWER_TIMEOUT),
                allow_redirects=False,
                stream=True,
            )

    def _redirected(self, master: str, location: str, credential: Credential | None) -> str:
        """The scheme stays ours whatever the location says, so that TLS can't be redirected away."""
        leader = f"{urlsplit(master).scheme}://{urlsplit(location).netloc}"
        if credential and leader.lower() not in map(str.lower, self._known):
            raise Denied(f"{master} redirects to {leader}, which gets no credentials until `mesos.master` lists it")
        return leader

    def close(self) -> None:
        if self._election:
            self._election.close()


def _first_cause(error: BaseException) -> BaseException:
    """Under requests's and urllib3's wrappers lies the part that is worth reading."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error
