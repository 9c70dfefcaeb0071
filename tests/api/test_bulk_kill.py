import pytest

from tests.api.live import unfit


def kill(session, **body):
    response = session.post("/jobs/kill", json=body)
    assert response.status_code == 200, response.text
    return [job["id"] for job in response.json()["items"]]


def states(session, *ids):
    return [session.data(f"/jobs/{job_id}")["state"] for job_id in ids]


def test_all_filters_must_match_and_each_kill_is_audited(owner, stranger, admin):
    etl, ml, default = (owner.submit(unfit(name="a", queue=queue)) for queue in ("etl", "ml", "default"))
    spared = [default, owner.submit(unfit(name="ab", queue="etl")), stranger.submit(unfit(name="a", queue="etl"))]
    filters = {"user": "u1", "queue": "prod", "name": "a"}
    assert kill(admin, **filters, dry_run=True) == [etl, ml]
    assert states(owner, etl, ml) == ["pending"] * 2
    assert kill(admin, **filters) == [etl, ml]
    assert states(owner, etl, ml, *spared) == ["killed"] * 2 + ["pending"] * 3
    lines = admin.data("/audit", limit=2)["items"]
    assert [(line["user"], line["action"], line["job_id"]) for line in lines] == [
        ("boss", "kill_requested", job_id) for job_id in (ml, etl)
    ]
    assert kill(admin, **filters) == []
    assert [job["id"] for job in owner.data("/jobs", name="ab")["items"]] == [spared[1]]


def test_one_job_of_another_user_stops_the_whole_kill(owner, stranger):
    ids = [session.submit(unfit(name="shared")) for session in (owner, stranger)]
    for dry_run in (True, False):
        assert owner.post("/jobs/kill", json={"name": "shared", "dry_run": dry_run}).status_code == 403
    assert states(owner, *ids) == ["pending"] * 2


def test_a_job_submitted_after_the_dry_run_can_be_spared(owner):
    first, _ = (owner.submit(unfit(name="late")) for _ in range(2))
    assert kill(owner, name="late", submitted_by=owner.data(f"/jobs/{first}")["submitted"]) == [first]


@pytest.mark.parametrize("body", [{}, {"force": True}, {"user": "u1", "name": ""}, {"usr": "u1"}, {"queue": "nope"}])
def test_a_missing_or_empty_filter_never_means_all(admin, body):
    assert admin.post("/jobs/kill", json=body).status_code == 422
