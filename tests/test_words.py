from dataclasses import replace

import pytest

from heddle.core.values.reasons import Code, Reason
from heddle.words import SENTENCES, amounts, duration, explain


@pytest.mark.parametrize(
    ("some", "text"),
    [
        ({"mem": 1_536_000, "cpus": 500}, "0.5 cpus, 1.5 GiB mem"),
        ({"licences": 2000, "gpus": 1000, "disk": 100_000}, "100 MiB disk, 1 gpu, 2 licences"),
        ({"mem": 0}, "0 MiB mem"),
        ({}, "nothing"),
    ],
)
def test_amounts(some, text):
    assert amounts(some) == text


@pytest.mark.parametrize(
    ("seconds", "text"), [(0, "0s"), (0.25, "0.25s"), (60, "1m"), (5400, "1h30m"), (86_401, "1d1s")]
)
def test_duration(seconds, text):
    assert duration(seconds) == text


def test_every_code_has_a_sentence():
    assert set(SENTENCES) == set(Code)


def test_a_misspelt_queue_gets_a_suggestion():
    reason = Reason(Code.UNKNOWN_QUEUE, queue="elt", names=("root.prod.etl", "root.adhoc"))
    assert explain(reason, 0) == "There is no queue elt. Did you mean prod.etl?"


def test_an_ending_is_named_once():
    reason = Reason(Code.TASK_FAILED, "g", node="n1", names=("0", "timed_out"), count=1, allowed=1)
    assert explain(reason, 0) == "Task 0 of g ran past its time limit on n1, with no retry."
    told = explain(replace(reason, detail="it ran past its time limit of 2 s"), 0)
    assert told == "Task 0 of g failed on n1, with no retry: it ran past its time limit of 2 s."
