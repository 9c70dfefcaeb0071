from dataclasses import replace

import pytest

from heddle.core.values import endings, refusals, waits
from heddle.core.values.codes import Code, Facts
from heddle.core.values.flat_reasons import FIELD_OF, classes_of, flatten, unflatten
from heddle.core.values.records import FlatReason, JobState
from tests.core.values.sample_reasons import SAMPLES


def test_every_code_has_a_class_and_every_class_is_a_reason():
    assert {reason.code for reason in SAMPLES} == set(Code)
    assert {kind for code in Code for kind in classes_of(code)} == set(Facts.__subclasses__())


def test_every_reason_comes_back_from_its_flat_form():
    assert [unflatten(flatten(reason)) for reason in SAMPLES] == SAMPLES


def test_the_table_names_only_facts_that_exist():
    kinds = (*Facts.__subclasses__(), waits.Owner, waits.Shortage)
    assert set(FIELD_OF) <= {name for kind in kinds for name in kind.__annotations__}


@pytest.mark.parametrize(
    ("reason", "fields"),
    [
        (
            endings.TaskEnded(Code.TASK_LOST, "g", 3, "n1", "lost", "gone", attempts=1, maximum=2),
            {"group": "g", "node": "n1", "names": ("3", "lost"), "count": 1, "allowed": 2, "detail": "gone"},
        ),
        (endings.TasksKilled("g", 2), {"group": "g", "count": 2}),
        (endings.Killed("u1"), {"who": "u1"}),
        (endings.Lifetime("root.a", 60), {"queue": "root.a", "allowed": 60}),
        (endings.GangTimeout(placed=0, members=4), {"count": 0, "allowed": 4}),
        (endings.DependencyFailed("j-1", JobState.KILLED), {"names": ("j-1",), "detail": "killed"}),
        (waits.GangTooBig({}, {}, gang_size=4, would_fit=1), {"needed": {}, "available": {}, "count": 4, "allowed": 1}),
        (waits.GangCollecting(1, 4, 9.0, True, ()), {"count": 1, "allowed": 4, "until": 9.0, "detail": "preempting"}),
        (
            refusals.MaxJobs(waits.Owner("root", "g1", "group"), unfinished=3, maximum=2),
            {"queue": "root", "who": "g1", "detail": "group", "count": 3, "allowed": 2},
        ),
    ],
)
def test_what_is_stored_and_published_keeps_its_fields(reason, fields):
    flat = FlatReason(reason.code, **fields)
    assert (flatten(reason), unflatten(flat)) == (flat, reason)


def test_a_flat_reason_without_its_facts_is_an_error():
    with pytest.raises(ValueError, match="killed"):
        unflatten(replace(flatten(endings.Killed("u1")), who=None))
