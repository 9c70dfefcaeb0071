import time

from heddle.core.values.events import Agent, Listing
from heddle.mesos.census import Census
from heddle.mesos.survey import Survey


def survey(*agent_ids, quotas=(), active=True):
    agents = [Listing(Agent(each, each), {}, draining=not active) for each in agent_ids]
    return Survey(time.monotonic(), agents, True, list(quotas))


def test_only_a_change_calls_for_a_survey():
    census = Census("*")
    census.read(survey("a1"))
    assert [census.note("a1", True), census.note("a2", True), census.note("a2", True)] == [False, True, False]
    assert [census.note("a1", False), census.note("a1", False)] == [True, False]


def test_an_old_survey_does_not_deny_an_agent_that_has_come_since():
    census, old = Census("*"), survey("a1")
    census.note("a2", True)
    assert not census.read(old).complete
    assert census.read(survey("a1")).complete


def test_an_old_survey_does_not_bring_back_a_lost_agent():
    census = Census("*")
    census.read(survey("a1", "a2"))
    old = survey("a1", "a2")
    census.note("a2", False)
    assert [each.agent.id for each in census.read(old).agents] == ["a1"]


def test_an_offer_shows_that_an_inactive_agent_is_back():
    census = Census("*")
    assert census.read(survey("a1", active=False)).agents[0].draining
    old = survey("a1", active=False)
    assert [census.note("a1", True), census.note("a1", True)] == [True, False]
    assert not census.read(old).agents[0].draining


def test_the_quota_is_the_tightest_of_the_role_and_those_above_it():
    limits = {"eng": {"cpus": 8, "mem": 100}, "eng/batch": {"cpus": 10, "gpus": 0}, "en": {"cpus": 1}}
    quotas = [{"role": role, "limits": {k: {"value": v} for k, v in each.items()}} for role, each in limits.items()]
    assert Census("eng/batch").read(survey(quotas=quotas)).quota == {"cpus": 8000, "mem": 100_000, "gpus": 0}
    assert Census("other").read(survey(quotas=quotas)).quota is None
