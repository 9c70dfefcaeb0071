"""Finding the leading master through ZooKeeper."""

import json
import re
from collections.abc import Callable
from urllib.parse import unquote

from kazoo.client import KazooClient
from kazoo.exceptions import KazooException
from kazoo.handlers.threading import KazooTimeoutError
from kazoo.retry import KazooRetry

from heddle.mesos.errors import MesosError
from heddle.settings import Address

CONTENDER = re.compile(r"json\.info_\d{10}")  # the replicated log keeps its members in the same folder
TIMEOUT = 5.0


class Election:
    """Reads the masters' election. `on_change` is called, on another thread, when a contender comes or goes."""

    def __init__(self, url: str, on_change: Callable[[], None]) -> None:
        login, _, location = url.removeprefix("zk://").rpartition("@")
        self._hosts, _, path = location.partition("/")
        self._path = "/" + path.rstrip("/")
        self._on_change = on_change
        self._started = False
        self._client = KazooClient(
            self._hosts,
            auth_data=[("digest", unquote(login))] if login else None,
            connection_retry=KazooRetry(max_tries=-1, max_delay=2),
        )

    def leader(self) -> list[str]:
        """The leader's addresses: by name, and by number if that differs."""
        if not self._started:
            self._started = True
            self._client.start_async().wait(TIMEOUT)
        if not self._client.connected:
            raise MesosError(f"ZooKeeper at {self._hosts} is not answering")
        try:
            children = self._client.get_children_async(self._path, watch=self._changed).get(timeout=TIMEOUT)
            first = min(filter(CONTENDER.fullmatch, children))
            address = json.loads(self._client.get_async(f"{self._path}/{first}").get(timeout=TIMEOUT)[0])["address"]
            hosts = dict.fromkeys(address[key] for key in ("hostname", "ip") if key in address)
            return [str(Address(host, address["port"])) for host in hosts]
        except (KazooException, KazooTimeoutError, ValueError, KeyError) as error:
            cause = type(error).__name__ if isinstance(error, KazooException | KazooTimeoutError) else "none is listed"
            raise MesosError(f"ZooKeeper at {self._hosts} names no master under {self._path} ({cause})") from error

    def _changed(self, _event: object) -> None:
        self._on_change()

    def close(self) -> None:
        self._client.stop()
        self._client.close()
