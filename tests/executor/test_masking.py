import pytest

from heddle_executor.masking import Mask


@pytest.mark.parametrize(
    ("values", "written", "shown"),
    [
        ([], "as it is", "as it is"),
        (["pw"], "a pw, b pw", "a **, b **"),
        (["abcd", "cdef"], "-abcdef-", "-******-"),
        (["abab"], "ababab", "******"),
        (["clé"], "la clé", "la ****"),
        (['{\n  "key": "12345"\n}\n'], 'log: {\nlog:   "key": "12345"\n', "log: {\nlog:   **************\n"),
    ],
)
def test_every_byte_of_a_value_is_hidden_in_place(values, written, shown):
    assert Mask(values).apply(written.encode()).decode() == shown
