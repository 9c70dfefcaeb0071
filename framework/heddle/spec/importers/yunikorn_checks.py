"""What YuniKorn itself refuses. Contradictory guarantees are left to Heddle's own checks, which refuse them too."""

from collections.abc import Iterator, Mapping, Sequence

from heddle.core.values.policy import EVERYONE
from heddle.spec.importers.yunikorn_file import Limit, Queue
from heddle.spec.problems import Flaw, KeyPath, quoted


def sibling_flaws(queues: Sequence[Queue], path: KeyPath, ceiling: Mapping[str, int]) -> Iterator[Flaw]:
    names: set[str] = set()
    for place, queue in enumerate(queues):
        here = (*path, "queues", place)
        if queue.name.lower() in names:
            yield Flaw((*here, "name"), f"two sibling queues are called {quoted(queue.name)}, ignoring case")
        names.add(queue.name.lower())
        for resource, most in queue.resources.max.items():
            if most > ceiling.get(resource, most):
                yield Flaw((*here, "resources", "max", resource), "above an ancestor's `max`", "Lower it.")
        yield from _application_flaws(queue, here)
        yield from limit_flaws(queue.limits, here)
        yield from sibling_flaws(queue.queues, here, {**ceiling, **queue.resources.max})


def limit_flaws(limits: Sequence[Limit], path: KeyPath) -> Iterator[Flaw]:
    seen: dict[str, set[str]] = {"users": set(), "groups": set()}
    for place, limit in enumerate(limits):
        here = (*path, "limits", place)
        if not (limit.users or limit.groups):
            yield Flaw(here, "YuniKorn refuses a limit that names no user or group")
        if not (limit.maxapplications or any(limit.maxresources.values())):
            yield Flaw(here, "YuniKorn refuses a limit that limits nothing", "Set maxresources or maxapplications.")
        for key, names in (("users", limit.users), ("groups", limit.groups)):
            for name in names:
                if cause := _name_fault(key, name, seen[key]):
                    yield Flaw((*here, key), f"YuniKorn refuses this: {cause}")
                seen[key].add(name)


def _application_flaws(parent: Queue, path: KeyPath) -> Iterator[Flaw]:
    for place, child in enumerate(parent.queues):
        if parent.maxapplications and not 0 < child.maxapplications <= parent.maxapplications:
            cause = f"YuniKorn requires it to be set, and to be at most the parent's {parent.maxapplications}"
            yield Flaw((*path, "queues", place, "maxapplications"), cause)


def _name_fault(key: str, name: str, before: set[str]) -> str | None:
    if name in before:
        return f"{quoted(name)} has another limit in this queue"
    if EVERYONE in before:
        return "the limit for the wildcard `*` must come last"
    if key == "groups" and name == EVERYONE and not before:
        return "a limit for the wildcard group `*` needs one for a named group before it"
    return None
