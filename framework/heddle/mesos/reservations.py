"""The dynamic reservations that let a gang collect offers of all its nodes under a quota.

Mesos keeps a reservation until it is undone, whatever becomes of the framework. So no task is launched on one, and each
is labelled with the framework's name, by which a later scheduler knows it without any stored state.
"""

import logging
import uuid
from collections.abc import Iterable, Sequence

from heddle.core.values.resources import Amounts
from heddle.mesos.resources import PORTS, Json, Pools, reserved_for, sum_amounts
from heddle.settings import MesosSettings

log = logging.getLogger(__name__)

LABEL = "heddle-framework"
RIGHTS = {"RESERVE": "reserve_resources", "UNRESERVE": "unreserve_resources"}


class Reservations:
    def __init__(self, settings: MesosSettings) -> None:
        labels = {"labels": [{"key": LABEL, "value": settings.framework_name}]}
        self._ours: Json = {"type": "DYNAMIC", "role": settings.role, "labels": labels}
        if settings.credential:
            self._ours["principal"] = settings.credential.principal
        self._forbidden: set[str] = set()

    def among(self, entries: Iterable[Json]) -> list[Json]:
        """Returns the entries that a scheduler of this name, role and principal has reserved."""
        return [entry for entry in entries if entry.get("reservations") == [self._ours]]

    def undo(self, offers: Sequence[Json]) -> list[Json]:
        """Returns the operations that unreserve what is ours in the offers, and edits the offers to match."""
        ours = self.among(entry for offer in offers for entry in offer.get("resources", ()))
        operations = _operations("UNRESERVE", [entry.copy() for entry in ours])
        for entry in ours:
            # Mesos repeats a reservation in `role` and `reservation` for clients that predate `reservations`.
            for key in ("reservations", "reservation", "role"):
                entry.pop(key, None)
        return operations

    def replace(self, offers: Sequence[Json], amounts: Amounts) -> list[Json]:
        """Returns the operations that leave `amounts` of the offers reserved, or as much as they hold.

        Ports, and what an operator has reserved for the role, need no reservation: no quota keeps them from an offer.
        """
        operations = self.undo(offers)
        entries = [entry for offer in offers for entry in offer.get("resources", ()) if entry["name"] != PORTS]
        offered = sum_amounts(entries)
        taken, _ = Pools(entries).take({name: min(need, offered.get(name, 0)) for name, need in amounts.items()})
        wanted = [_reserved(entry, self._ours) for entry in taken if not reserved_for(entry)]
        return operations + _operations("RESERVE", wanted)

    def note_outcome(self, status: Json) -> None:
        """Logs that the master's ACLs forbid a kind of operation, once until one of that kind succeeds."""
        kind, cause = status["operation_id"]["value"].partition(".")[0], status.get("message", "")
        if status["state"] == "OPERATION_FINISHED":
            self._forbidden.discard(kind)
        elif "authorized to" in cause and kind not in self._forbidden:  # Mesos 1.11 writes "no authorized to"
            self._forbidden.add(kind)
            remedy = f"give Heddle's principal `{RIGHTS[kind]}` in its ACLs, as config/deploy/master-acls.json does"
            log.error(f"the master refuses {kind}, which gangs need under a quota; {remedy}", extra={"cause": cause})


def _reserved(entry: Json, reservation: Json) -> Json:
    return {key: value for key, value in entry.items() if key != "role"} | {"reservations": [reservation]}


def _operations(kind: str, entries: list[Json]) -> list[Json]:
    """An operation has an id because the master drops one without an id in silence."""
    if not entries:
        return []
    return [{"type": kind, "id": {"value": f"{kind}.{uuid.uuid4()}"}, kind.lower(): {"resources": entries}}]
