"""Surveys as the core's view of the cluster, corrected by what has been heard since each was taken."""

import time
from dataclasses import replace

from heddle.core.values.events import Surveyed
from heddle.mesos.resources import Json, thousandths
from heddle.mesos.survey import Survey


class Census:
    def __init__(self, role: str) -> None:
        self._role = role
        self._known: set[str] = set()
        self._draining: set[str] = set()  # an offer from one of these shows that it is back
        self._changed: dict[str, float] = {}  # when an agent was seen to come or go, on the surveys' clock

    def note(self, agent_id: str, present: bool) -> bool:
        """Whether this is news, which calls for a new survey."""
        if (agent_id in self._known) != present:
            self._known ^= {agent_id}
        elif agent_id not in self._draining:
            return False
        self._draining.discard(agent_id)
        self._changed[agent_id] = time.monotonic()
        return True

    def read(self, survey: Survey) -> Surveyed:
        """A survey travels on its own connection, so it can be older than the events that came before it."""
        self._changed = {agent_id: when for agent_id, when in self._changed.items() if when > survey.began}
        came, went = self._changed.keys() & self._known, self._changed.keys() - self._known
        listings = [each for each in survey.agents if each.agent.id not in went]
        listings = [replace(each, draining=False) if each.agent.id in came else each for each in listings]
        self._draining = {each.agent.id for each in listings if each.draining}
        listed = {each.agent.id for each in listings}
        self._known = listed | came
        return Surveyed(listings, self._quota(survey.quotas), survey.complete and came <= listed)

    def _quota(self, configs: list[Json]) -> dict[str, int] | None:
        """The limits of the roles that ours is nested in bind it too."""
        quota: dict[str, int] = {}
        for config in configs:
            if f"{self._role}/".startswith(f"{config['role']}/"):
                for name, limit in config.get("limits", {}).items():
                    amount = thousandths(limit.get("value", 0))
                    quota[name] = min(amount, quota.get(name, amount))
        return quota or None
