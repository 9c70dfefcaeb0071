"""Resources, as a multiset: thousandths under each scalar's name, and a 1 under each port's number."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import TypeAlias

from heddle.core.values.resources import UNIT
from heddle.local.schema import Rejected
from heddle.mesos.resources import Json, thousandths

Room: TypeAlias = Counter[str | int]


def from_json(resources: Iterable[Json]) -> Room:
    room: Room = Counter()
    for resource in resources:
        if resource["name"] == "ports":
            for span in resource["ranges"]["range"]:
                room.update(range(span["begin"], min(span["end"], 65535) + 1))
        elif 0 <= (value := resource["scalar"]["value"]) < math.inf:
            room[resource["name"]] += thousandths(value)
        else:
            raise Rejected(f"{value} is not an amount of {resource['name']}")
    return room


def to_json(room: Room) -> list[Json]:
    resources: list[Json] = [
        {"name": name, "type": "SCALAR", "scalar": {"value": amount / UNIT}}
        for name, amount in room.items()
        if isinstance(name, str)
    ]
    if ports := sorted(port for port in room if isinstance(port, int)):
        runs = [list(run) for _, run in groupby(enumerate(ports), key=lambda pair: pair[1] - pair[0])]
        spans = [{"begin": run[0][1], "end": run[-1][1]} for run in runs]
        resources.append({"name": "ports", "type": "RANGES", "ranges": {"range": spans}})
    return resources
