"""Amounts, times and sizes as text. The CLI needs them without `words`, which imports many of the core's values."""

from functools import lru_cache

from heddle.core.values.resources import UNIT, Amounts

SIZES = ("mem", "disk")  # in MiB


def amounts(some: Amounts | None) -> str:
    """Such as `2 cpus, 4 GiB mem`."""
    names = sorted(some or {}, key=lambda name: (name != "cpus", name != "mem", name))
    return ", ".join(_amount(name, (some or {})[name] / UNIT) for name in names) or "nothing"


def duration(seconds: float) -> str:
    """As a file would give it, such as `1h30m`."""
    if seconds < 60:
        return f"{numeral(max(0, seconds))}s"
    left, parts = round(seconds), []
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        whole, left = divmod(left, length)
        parts += [f"{whole}{unit}"] if whole else []
    return "".join(parts)


def size(count: int) -> str:
    """Takes a count of bytes. Such as `1.5 GiB`."""
    power = min(4, max(0, count.bit_length() - 1) // 10)
    return f"{numeral(count / 1024**power)} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


@lru_cache(maxsize=1024)  # a list of jobs repeats a few sizes
def _amount(name: str, value: float) -> str:
    if name in SIZES:
        scale, unit = next(
            pair for pair in ((2**20, "TiB"), (1024, "GiB"), (1, "MiB")) if value >= pair[0] or pair[0] == 1
        )
        return f"{numeral(value / scale)} {unit} {name}"
    return f"{numeral(value)} {name.removesuffix('s') if value == 1 and name in ('cpus', 'gpus', 'ports') else name}"


def numeral(value: float | None) -> str:
    return f"{value or 0:.3f}".rstrip("0").rstrip(".")
