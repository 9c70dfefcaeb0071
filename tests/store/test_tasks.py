from heddle.core.values.records import Outcome
from heddle.store import tasks
from tests.store.samples import attempt, commit, ended, job


def test_tasks_are_found_by_their_last_attempt_or_by_having_none(store, writer, monkeypatch):
    monkeypatch.setattr(tasks, "SCANNED", 2)
    stories = [[Outcome.FAILED, Outcome.FINISHED], [], [Outcome.LOST, Outcome.FAILED], [Outcome.FAILED, None], []]
    tried = [
        attempt("j-1", index, number, **(ended(end) if end else {}))
        for index, story in enumerate(stories)
        for number, end in enumerate(story, 1)
    ]
    commit(writer, [job(count=5)], attempts=tried)

    def found(*outcomes, unlaunched=False, first=0):
        return [index for index, _ in store.jobs.tasks("j-1", 0).find(range(first, 5), outcomes, unlaunched)]

    assert (found(Outcome.FAILED), found(Outcome.LOST), found(None)) == ([2], [], [3])
    assert found(Outcome.FINISHED, unlaunched=True) == [0, 1, 4]
    assert found(Outcome.FINISHED, unlaunched=True, first=2) == [4]
