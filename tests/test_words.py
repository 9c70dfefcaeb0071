from dataclasses import replace

from heddle.core.values import endings, refusals
from heddle.core.values.reasons import Code
from heddle.words import explain
from tests.core.values.sample_reasons import SAMPLES


def test_every_code_has_a_sentence():
    said = [(reason.code, explain(reason, 0)) for reason in SAMPLES]
    assert {code for code, _ in said} == set(Code)
    assert [sentence for _, sentence in said if not sentence or "None" in sentence] == []


def test_a_misspelt_queue_gets_a_suggestion():
    reason = refusals.UnknownQueue("elt", ("root.prod.etl", "root.adhoc"))
    assert explain(reason, 0) == "There is no queue elt. Did you mean prod.etl?"


def test_an_ending_is_named_once():
    reason = endings.TaskEnded(Code.TASK_FAILED, "g", 0, "n1", "timed_out", None, attempts=1, maximum=1)
    assert explain(reason, 0) == "Task 0 of g ran past its time limit on n1, with no retry."
    told = explain(replace(reason, message="it ran past its time limit of 2 s"), 0)
    assert told == "Task 0 of g failed on n1, with no retry: it ran past its time limit of 2 s."
