from heddle.core.values.records import Outcome
from heddle.store.history import events_of, last_change
from tests.store.samples import attempt, ended, job


def story(record):
    return [(event.time, event.kind) for event in events_of(job(), [record], []) if event.attempt]


def test_each_suspension_stays_in_the_story():
    record = attempt(started=3.0, suspensions=((4.0, 5.0), (6.0, 7.0)))
    assert story(record)[2:] == [(4, "suspended"), (5, "resumed"), (6, "suspended"), (7, "resumed")]
    assert last_change(record) == 7


def test_an_attempt_that_is_killed_while_suspended_has_not_resumed():
    record = attempt(started=3.0, suspensions=((4.0, 9.0),), **ended(Outcome.KILLED, 9.0))
    assert story(record)[2:] == [(4, "suspended"), (9, "killed")]
