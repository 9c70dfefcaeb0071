"""Mesos keeps an attribute that looks like a number as one, so `1.10` and `07` reach us as 1.1 and 7."""

import re

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def canonical(value: str | float) -> str:
    """The spelling in which an attribute, and whatever is compared with one, is kept."""
    return value if isinstance(value, str) and not NUMBER.fullmatch(value) else f"{float(value):.15g}"
