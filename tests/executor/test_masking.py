import pytest

from heddle_executor.masking import Mask


@pytest.mark.parametrize(
    ("values", "written", "shown"),
    [
        ([], "as it is", "as it is"),
        (["pw"], "a pw, b pw", "a **, b **"),
        (["pw", "user:pw@host"], "-user:pw@host-", "-************-"),
        (["clé"], "la clé", "la ****"),
        (['{\n  "key": "12345"\n}\n'], 'log: {\nlog:   "key": "12345"\n', "log: {\nlog:   **************\n"),
    ],
)
def test_every_byte_of_a_value_is_hidden_in_place(values, written, shown):
    assert Mask(values).apply(written.encode()).decode() == shown


def test_a_value_that_matches_at_every_offset_is_hidden():
    assert Mask(["x" * 32768]).apply(b"x" * (1 << 20)) == b"*" * (1 << 20)
