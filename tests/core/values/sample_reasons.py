"""A reason of every class, with each of its codes and each way to fill its optional facts."""

from enum import Enum
from itertools import product
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin

from heddle.core.values.reasons import Reason
from heddle.core.values.resources import Amounts
from heddle.core.values.waits import Owner, Shortage


def _instances(kind):
    choices = [_values(name, hint) for name, hint in kind.__annotations__.items()]
    return [kind(*facts) for facts in product(*choices)]


def _values(name, hint):
    """Returns values that differ by the field's name, so that two fields which share a flat one are found out."""
    number = sum(name.encode())
    if get_origin(hint) in (Union, UnionType):
        return [value for each in get_args(hint) for value in _values(name, each)]
    if get_origin(hint) is Literal:
        return get_args(hint)
    if hint in (Owner, Shortage):
        return _instances(hint)
    if isinstance(hint, type) and issubclass(hint, Enum):
        return list(hint)
    return {
        NoneType: [None],
        bool: [False, True],
        str: [name],
        int: [number],
        float: [number + 0.5],
        Amounts: [{"cpus": number}],
        tuple[str, ...]: [(f"{name}1", f"{name}2")],
    }[hint]


SAMPLES = [reason for kind in get_args(Reason) for reason in _instances(kind)]
