"""Calling an agent's operator API."""

import requests

from heddle.mesos.credentials import basic_auth
from heddle.mesos.resources import Json
from heddle.settings import MesosSettings

TIMEOUTS = (3.0, 10.0)  # to connect, and to answer


def call_agent(settings: MesosSettings, address: str, call: Json) -> requests.Response:
    """Blocks. Raises an OSError if there is no answer."""
    with requests.Session() as session:
        session.trust_env = False  # a proxy or .netrc that is meant for the web has no business here
        return session.post(
            f"{settings.scheme}://{address}/api/v1",
            json=call,
            headers={"Accept": "application/json", **basic_auth(settings.agent_credential)},
            verify=str(settings.ca_file) if settings.ca_file else True,
            timeout=TIMEOUTS,
            allow_redirects=False,
        )
