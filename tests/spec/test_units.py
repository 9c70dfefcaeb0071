import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heddle.core.values.resources import LARGEST_AMOUNT
from heddle.spec.job import parse_job
from heddle.spec.problems import Bad
from heddle.spec.units import amount_text, parse_amount, parse_integer, parse_seconds, parse_size


@pytest.mark.parametrize("text", ["4096", "4096MiB", "4G", "4 GB", "4Gi", "4g", "4gib", "4194304k", "4096M", "4.0GiB"])
def test_sizes_are_powers_of_1024(text):
    assert parse_size(text) == 4096_000


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 90),
        ("90s", 90),
        ("5m", 300),
        ("1h30m", 5400),
        ("1h 30m", 5400),
        ("1.5h", 5400),
        ("250ms", 0.25),
        ("0", 0),
        ("01:30:00", 5400),
        ("100:00:00.5", 360000.5),
        ("1-12:00:00", 129600),
        ("1-12:30", 131400),
        ("30min", 1800),
        ("2 hours", 7200),
        ("2\N{NO-BREAK SPACE}hours", 7200),
        ("2H", 7200),
        ("1H30M", 5400),
        ("1 Day 2 hrs 3 secs", 93603),
        ("1 week", 604800),
    ],
)
def test_times(text, seconds):
    assert parse_seconds(text) == seconds
    for job in (f"tasks: [{{command: x, kill_grace: {text}}}]", f"tasks:\n- command: x\n  kill_grace: {text}"):
        assert parse_job(job).groups[0].kill_grace == seconds


def test_amounts_are_exact_thousandths_and_never_round_to_zero():
    assert [parse_amount("cpus", text) for text in ("0.1", "1.005", "1e-9", "0")] == [100, 1005, 1, 0]


@pytest.mark.parametrize("text", ["", "-1", "nan", ".inf", "1e99", "1,5", "1_000", "0x10", "٣", "1 2", "9" * 5000])
@pytest.mark.parametrize("parse", [parse_size, parse_seconds, lambda text: parse_amount("cpus", text)])
def test_anything_else_is_refused(parse, text):
    with pytest.raises(Bad):
        parse(text)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("10:00", "ambiguous.*Write 10h or 10m"),
        ("1:30", "ambiguous.*Write 1h30m or 1m30s"),
        ("5M", "ambiguous.*months"),
        *((text, "not a time") for text in ("1h30", "10-20", "1:2:3:4", "2 months", "1,5h", "2 hours ago")),
        ("36501-00:00:00", "100 years"),
    ],
)
def test_an_unclear_time_is_refused(text, said):
    with pytest.raises(Bad, match=said):
        parse_seconds(text)


def test_a_size_may_have_a_no_break_space():
    assert parse_size("4\N{NO-BREAK SPACE}GB") == 4096_000


def test_millicores_get_their_fix():
    with pytest.raises(Bad, match=r"Write 0\.5\."):
        parse_amount("cpus", "500m")


def test_a_leading_zero_is_not_octal():
    assert parse_integer("010") == 10


@settings(derandomize=True)
@given(st.sampled_from(["cpus", "mem"]), st.integers(0, LARGEST_AMOUNT))
def test_an_amount_reads_back_as_written(resource, amount):
    assert parse_amount(resource, amount_text(resource, amount)) == amount
