"""Calling an agent's operator API."""

import requests

from heddle.mesos.credentials import basic_auth
from heddle.mesos.resources import Json
from heddle.settings import MesosSettings

TIMEOUTS = (3.0, 10.0)  # to connect, and to answer


class AgentConnection(requests.Session):
    """Keeps its connection open from one call to the next. For one thread."""

    def __init__(self, settings: MesosSettings, address: str) -> None:
        super().__init__()
        self.trust_env = False  # a proxy or .netrc that is meant for the web has no business here
        self.verify = str(settings.ca_file) if settings.ca_file else True
        # An agent would gzip each answer, which takes several times as long as sending it.
        self.headers.update({"Accept": "application/json", "Accept-Encoding": "identity"})
        self.headers.update(basic_auth(settings.agent_credential))
        self._url = f"{settings.scheme}://{address}/api/v1"

    def call(self, call: Json) -> requests.Response:
        """Blocks. Raises an OSError if there is no answer."""
        return self.post(self._url, json=call, timeout=TIMEOUTS, allow_redirects=False)


def call_agent(settings: MesosSettings, address: str, call: Json) -> requests.Response:
    """Makes one call, on a connection of its own."""
    with AgentConnection(settings, address) as agent:
        return agent.call(call)
