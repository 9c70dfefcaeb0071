"""Numbers, sizes and times, from the text that people type."""

import re
from decimal import Decimal

from heddle.core.values.resources import LARGEST_AMOUNT, UNIT
from heddle.spec.problems import Bad, quoted

SIZED = ("mem", "disk")
LONGEST_TIME = 100 * 365 * 86400
LARGEST_INTEGER = 2**31 - 1

# These patterns also go into the JSON Schemas, so they keep to what Python and ECMAScript share.
NUMBER = r"\+?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?"
_GAP = "[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]*"  # word processors put the last two before a unit
SIZE = rf"({NUMBER}){_GAP}([kKmMgGtTpP][iI]?[bB]?|[bB])?"
_TIME_UNITS = {
    "ms msec msecs millisecond milliseconds": Decimal("0.001"),
    "s sec secs second seconds": Decimal(1),
    "m min mins minute minutes": Decimal(60),
    "h hr hrs hour hours": Decimal(3600),
    "d day days": Decimal(86400),
    "w week weeks": Decimal(7 * 86400),
}
_SECONDS = {unit: seconds for spellings, seconds in _TIME_UNITS.items() for unit in spellings.split()}
_TIME_UNIT = "|".join(
    "".join(f"[{letter}{letter.upper()}]" for letter in unit) for unit in sorted(_SECONDS, key=len, reverse=True)
)
_TIME_PART = rf"({NUMBER}){_GAP}({_TIME_UNIT}){_GAP}"
# As Slurm writes it. The seconds may be left out only after days, since 10:00 alone has two readings.
_CLOCK = r"(?:([0-9]{1,9})-|(?=[0-9]+:[0-9]+:))([0-9]{1,9}):([0-9]{1,2})(?::([0-9]{1,2}(?:\.[0-9]{1,9})?))?"
TIME = rf"{NUMBER}|{_CLOCK}|(?:{_TIME_PART}){{1,5}}"

_MIB = {prefix: Decimal(1024) ** power for power, prefix in enumerate("bkmgtp", start=-2)}


def parse_number(text: str) -> float:
    return float(_decimal(text))


def parse_integer(text: str) -> int:
    if not (match := re.fullmatch(r"([-+]?[0-9]{1,30})(?:\.0*)?", text.strip())):
        raise Bad(f"{quoted(text)} is not a whole number", "Write digits only, such as 4.")
    if abs(number := int(match[1])) > LARGEST_INTEGER:
        raise Bad(f"{quoted(text)} is past the limit of {LARGEST_INTEGER:,}")
    return number


def parse_seconds(text: str) -> float:
    text = text.strip()
    seconds = sum(Decimal(number) * _SECONDS[unit.lower()] for number, unit in _time_parts(text))
    if seconds > LONGEST_TIME:
        raise Bad(f"{quoted(text)} is longer than the limit of 100 years")
    return float(seconds)


def parse_size(text: str) -> int:
    """In thousandths of a MiB."""
    if not (match := re.fullmatch(SIZE, text.strip())):
        raise _not_a("size", text, "Write it like 512MiB or 4G. A bare number is MiB.")
    return _thousandths(Decimal(match[1]) * _MIB[(match[2] or "m")[0].lower()], text)


def parse_amount(resource: str, text: str) -> int:
    if resource in SIZED:
        return parse_size(text)
    if match := re.fullmatch(rf"({NUMBER})m", text):
        raise Bad(f"{quoted(text)} is not a number", f"Write {amount_text(resource, round(Decimal(match[1])))}.")
    return _thousandths(_decimal(text), text)


def amount_text(resource: str, amount: int) -> str:
    """The text that `parse_amount` reads as this amount."""
    if resource in SIZED and amount and not amount % (1024 * UNIT):
        return f"{amount // (1024 * UNIT)}GiB"
    return f"{Decimal(amount) / UNIT:f}" + ("MiB" if resource in SIZED and amount else "")


def _time_parts(text: str) -> list[tuple[str, str]]:
    """Returns each number in a time, with its unit."""
    if re.fullmatch(NUMBER, text):
        return [(text, "s")]
    if clock := re.fullmatch(_CLOCK, text):
        return list(zip(clock.groups("0"), "dhms", strict=True))
    if pair := re.fullmatch("([0-9]{1,9}):([0-9]{1,2})", text):
        large, small = int(pair[1]), int(pair[2])
        cause = f"{quoted(text)} is ambiguous: it may be hours and minutes, or minutes and seconds"
        raise Bad(cause, f"Write {large}h{small}m or {large}m{small}s." if small else f"Write {large}h or {large}m.")
    if not re.fullmatch(TIME, text):
        raise _not_a("time", text, "Write it like 90s, 30min, 1h30m, 2 days or 01:30:00. A bare number is seconds.")
    parts = re.findall(_TIME_PART, text)
    if parts[0][1] == "M":
        raise Bad(f"{quoted(text)} is ambiguous: `M` may be minutes or months", "Write `m` for minutes, or use days.")
    return parts


def _decimal(text: str) -> Decimal:
    if not re.fullmatch(NUMBER, text.strip()):
        raise _not_a("number", text, "Write it like 2 or 0.5.")
    return Decimal(text)


def _thousandths(number: Decimal, text: str) -> int:
    if number * UNIT > LARGEST_AMOUNT:
        raise Bad(f"{quoted(text)} is past the limit of {LARGEST_AMOUNT // UNIT:,}", "A size with no unit is in MiB.")
    # Zero forbids a resource, so a tiny amount must not turn into it.
    return max(1, round(number * UNIT)) if number else 0


def _not_a(kind: str, text: str, fix: str) -> Bad:
    return Bad(
        f"{quoted(text)} is negative" if re.match(r"-\.?[0-9]", text) else f"{quoted(text)} is not a {kind}", fix
    )
