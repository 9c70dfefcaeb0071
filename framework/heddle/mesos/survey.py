"""Asking the operator API how large the cluster is, which offers don't tell."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from heddle.mesos.errors import Denied, MesosError
from heddle.mesos.masters import OPERATOR_API, Masters
from heddle.mesos.resources import Json
from heddle.mesos.subscription import Subscription
from heddle.settings import Credential

log = logging.getLogger(__name__)

PERIOD = 30.0
UNSETTLED_PERIOD = 3.0  # after a failure, and while agents are finding a new master
SHORTEST_PERIOD = 0.5


@dataclass(frozen=True, slots=True)
class Survey:
    began: float  # on the monotonic clock
    agents: list[Json]
    complete: bool
    quotas: list[Json]


class Surveyor:
    def __init__(self, masters: Masters, credential: Credential | None, report: Callable[[Survey], None]) -> None:
        self._masters, self._credential, self._report = masters, credential, report
        self._period = PERIOD
        self._warned: set[str] = set()

    def survey(self, master: str) -> None:
        began = time.monotonic()
        try:
            agents, quota = self._ask(master, "GET_AGENTS"), self._ask(master, "GET_QUOTA")
        except MesosError as error:
            self._period = UNSETTLED_PERIOD
            self._warn_once("survey", "cluster not surveyed", error)
            return
        self._warned.discard("survey")
        complete = not (agents or {}).get("recovered_agents")
        self._period = PERIOD if complete else UNSETTLED_PERIOD
        if agents is not None:
            quotas = (quota or {}).get("status", {}).get("configs", [])
            self._report(Survey(began, agents.get("agents", []), complete, quotas))

    def watch(self, subscription: Subscription) -> None:
        """Survey now and then, and when asked to, for as long as the subscription lasts."""
        while not subscription.ended:
            subscription.survey_wanted.wait(self._period)
            subscription.survey_wanted.clear()
            if not subscription.ended and self._masters.is_deposed(subscription.master):
                subscription.end("ZooKeeper names another leader")
            if not subscription.ended:
                self.survey(subscription.master)
                time.sleep(SHORTEST_PERIOD)

    def _ask(self, master: str, kind: str) -> Json | None:
        """None if we may not know."""
        try:
            with self._masters.post(master, OPERATOR_API, {"type": kind}, self._credential) as response:
                answer: Json = response.json().get(kind.lower(), {})
                return answer
        except Denied as error:
            advice = "give `mesos.operator` a credential, or set `mesos.total`"
            self._warn_once(kind, f"going on without the cluster's size; {advice}", error)
            return None
        except OSError as error:
            raise MesosError(f"{master} gave no whole answer to {kind}") from error

    def _warn_once(self, topic: str, message: str, cause: MesosError) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            log.warning(message, extra={"cause": str(cause)})
