import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heddle.core.values.resources import LARGEST_AMOUNT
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
    ],
)
def test_times(text, seconds):
    assert parse_seconds(text) == seconds


def test_amounts_are_exact_thousandths_and_never_round_to_zero():
    assert [parse_amount("cpus", text) for text in ("0.1", "1.005", "1e-9", "0")] == [100, 1005, 1, 0]


@pytest.mark.parametrize("text", ["", "-1", "nan", ".inf", "1e99", "1,5", "1_000", "0x10", "٣", "1 2", "9" * 5000])
@pytest.mark.parametrize("parse", [parse_size, parse_seconds, lambda text: parse_amount("cpus", text)])
def test_anything_else_is_refused(parse, text):
    with pytest.raises(Bad):
        parse(text)


@pytest.mark.parametrize("text", ["1:30", "1h30", "5M", "5 minutes"])
def test_an_ambiguous_time_is_refused(text):
    with pytest.raises(Bad, match="1h30m"):
        parse_seconds(text)


def test_millicores_get_their_fix():
    with pytest.raises(Bad, match=r"Write 0\.5\."):
        parse_amount("cpus", "500m")


def test_a_leading_zero_is_not_octal():
    assert parse_integer("010") == 10


@settings(derandomize=True)
@given(st.sampled_from(["cpus", "mem"]), st.integers(0, LARGEST_AMOUNT))
def test_an_amount_reads_back_as_written(resource, amount):
    assert parse_amount(resource, amount_text(resource, amount)) == amount
