"""Whose fault a failed launch is, once another job's has worked on the same node."""

import pytest

from heddle.core.model.breaker import Breaker
from heddle.core.values.records import AttemptRecord


def attempt(job, launched):
    return AttemptRecord(f"{job}.0.0.1", job, 0, 0, 1, "n1", "n1", "", None, launched, 0.0)


@pytest.mark.parametrize(("launched", "excused"), [(2, True), (4, False)], ids=["before", "after"])
def test_a_job_is_blamed_only_for_a_launch_that_began_after_another_had_worked(launched, excused):
    breaker = Breaker()
    breaker.note_failure(attempt("j1", 0), now=1)
    breaker.note_success(attempt("j2", 2), now=3)
    breaker.note_success(attempt("j3", 4), now=5)
    assert breaker.note_failure(attempt("j1", launched), now=6) == excused
