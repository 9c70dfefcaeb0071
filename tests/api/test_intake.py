import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from heddle.api import intake, jobs
from tests.api.live import live_scheduler, unfit

ITEMS = ", ".join(["{}"] * 200)
GROUP = f"{{command: x, resources: {{cpus: 64}}, items: [{ITEMS}]}}"
ALIASED = f"queue: default\ntasks:\n- &g {GROUP}\n" + "- *g\n" * 100
PADDED = json.dumps(unfit()) + " " * intake.SMALL_FILE


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(intake, "PATIENCE", 0.2)
        with live_scheduler(tmp_path_factory.mktemp("live")) as scheduler:
            yield scheduler


@pytest.mark.parametrize("large", [ALIASED, PADDED], ids=["aliased", "padded"])
def test_one_large_file_is_checked_at_a_time_and_small_ones_pass(owner, stranger, monkeypatch, large):
    checking, go_on, job_from = threading.Event(), threading.Event(), jobs.job_from

    def held_at_first(document):
        if not checking.is_set():
            checking.set()
            go_on.wait(60)
        return job_from(document)

    monkeypatch.setattr(jobs, "job_from", held_at_first)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(owner.post, "/jobs", content=large)
        assert checking.wait(60)
        second, small = stranger.post("/jobs", content=large), stranger.post("/jobs", json=unfit())
        go_on.set()
    assert (second.status_code, second.json()["error"]["code"], second.headers["retry-after"]) == (
        429,
        "overloaded",
        "1",
    )
    assert (first.result().status_code, small.status_code) == (201, 201)
    assert stranger.post("/jobs", content=large).status_code == 201
