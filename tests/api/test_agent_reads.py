import threading
from concurrent.futures import ThreadPoolExecutor

from heddle.api import agent_reads
from heddle.mesos.sandbox import Sandboxes
from tests.api.live import job, live_scheduler, unfit
from tests.waiting import wait_until

READERS = 60  # more than the API has threads


def test_a_frozen_agent_holds_up_only_its_own_readers(tmp_path, monkeypatch):
    thawed, stuck, read = threading.Event(), [], Sandboxes.read

    def frozen_on_n1(self, framework_id, spec, attempt, *which):
        if attempt.hostname == "n1":
            stuck.append(attempt)
            thawed.wait(120)
        return read(self, framework_id, spec, attempt, *which)

    def log_on(node):
        job_id = user.finish(job("echo hi", prefer={"hosts": [node], "strict": True}))["id"]
        return f"/jobs/{job_id}/attempts/{user.data(f'/jobs/{job_id}/attempts')['items'][0]['id']}/logs"

    monkeypatch.setattr(Sandboxes, "read", frozen_on_n1)
    monkeypatch.setattr(agent_reads, "PATIENCE", 1)
    with live_scheduler(tmp_path) as live, live.session("u1") as user, ThreadPoolExecutor(READERS) as pool:
        frozen, healthy = log_on("n1"), log_on("n2")
        reads = [pool.submit(user.get, frozen) for _ in range(READERS)]
        try:
            wait_until(lambda: len(stuck) >= agent_reads.THREADS_FOR_ONE_AGENT)
            assert user.submit(unfit())
            assert user.data(healthy)["text"] == "hi\n"
            wait_until(lambda: sum(each.done() for each in reads) == READERS - agent_reads.THREADS_FOR_ONE_AGENT)
        finally:
            thawed.set()
        assert {each.result().status_code for each in reads} == {200, 429}
