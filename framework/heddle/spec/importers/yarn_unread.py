"""A note for each property that the import had no use for: it has no counterpart, or YARN ignores it too."""

import re
from collections.abc import Collection

from heddle.spec.importers.hadoop_properties import Properties
from heddle.spec.problems import MAX_PROBLEMS, closest, quoted

_NO_COUNTERPART = {
    "maximum-am-resource-percent": "there are no application masters; `max_running_jobs` bounds a queue's jobs",
    "locality": "delays are times here; see `locality`, 3s for each level by default",
    "per-node-heartbeat|schedule-asynchronously|multi-node|reservations-continue": "Heddle looks at all offers at once",
    "size-based-weight": "`order: fair` goes by usage alone",
    r"\.priority$": "sibling queues are ordered by usage over guarantee alone",
    "acl_application_max_priority": "`max_priority` is the same for all of a queue's users",
    "mapping-rule|workflow-priority": "write `placement` rules in its place",
    r"auto-queue-creation|\.reservable|\.reservation-|fail-fast|\.preemption\.|minimum-allocation": "",
}
_RENAMED = {
    "acl_submit_jobs": "acl_submit_applications",
    "acl_administer_jobs": "acl_administer_queue",
}
_OF_LEAVES = (
    "user-limit-factor",
    "minimum-user-limit-percent",
    "maximum-applications",
    "default-application-priority",
)


def note_unread(properties: Properties, queues: Collection[str]) -> None:
    split = {key: _split(key, queues) for key in (*properties.asked, *properties)}
    known = {
        of_queue: {split[key][1] for key in properties.asked if bool(split[key][0]) == of_queue}
        for of_queue in (True, False)
    }
    for count, key in enumerate([key for key in properties if key not in properties.asked]):
        queue, setting = split[key]
        # Looking for near misses is slow, and past the first pages nobody reads them.
        properties.note(key, *_why(queue, setting, known[bool(queue)] if count < 4 * MAX_PROBLEMS else set()))


def _split(key: str, queues: Collection[str]) -> tuple[str, str]:
    parts = key.split(".", 64)
    depth = 0
    while depth < len(parts) - 1 and ".".join(parts[: depth + 1]) in queues:
        depth += 1
    return ".".join(parts[:depth]), ".".join(parts[depth:])


def _why(queue: str, setting: str, known: set[str]) -> tuple[str, str | None]:
    child, _, rest = setting.partition(".")
    if queue and rest and child != "accessible-node-labels" and {rest, rest.rpartition(".")[2]} & known:
        return f"{quoted(child)} is not in {queue}.queues, so YARN ignores this too", None
    for pattern, instead in _NO_COUNTERPART.items():
        if re.search(pattern, f".{setting}"):
            return "has no counterpart" + (f": {instead}" if instead else ""), None
    if queue and setting in _OF_LEAVES:
        return "YARN reads this only on a leaf, so it is ignored here too", None
    if queue and setting.startswith("accessible-node-labels.") and setting in known:
        return "the queue may not use this label, so YARN ignores this too", None
    if (meant := _RENAMED.get(setting) or closest(setting, sorted(known))) and meant != setting:
        return "looks misspelt, and is ignored, as YARN would", f"Did you mean {quoted(meant)}?"
    return "has no counterpart", None
