"""A quick set of generated workloads. `python -m tests.laws` runs any number of them."""

from collections import Counter

import pytest

from tests.laws.__main__ import main
from tests.laws.generator import BACKLOGS_FROM, SERIES_FROM, SHORTEST_FROM, generate
from tests.laws.recorder import judge

SEEDS = range(40)
SHORTEST = range(SHORTEST_FROM, SHORTEST_FROM + 20)
SERIES = range(SERIES_FROM + 11, SERIES_FROM + 17)
BACKLOGS = [BACKLOGS_FROM + each for each in (0, 1, 106, 142, 318)]
# Each of these has shown a fault that is rare among the others.
TELLING = [301, 331, 442, 445, 473, 533, 540, 633, 671, 697, 702, 928, 947, 1009, 1125, 1160, 1176, 1343, 1379, 1641]
TELLING += [1953, 2032, 2054, 2111, 2293, 2416, 2487, 2493, 2530, 3552, 3695, 4249, 4339, 4416, 4455]
TELLING += [1010, 1112, 1581, 3628, 1143, 1786, 3318, 4070, 10044, 10516, 10640, 10771, 11253, 20105, 20586]
TELLING += [258, 1420, 1972, 2569, 3091, 4328, 5341, 5559, 7396, 10423, 10452, 1_000_036, 1_000_188]
TELLING += [5385, 5581, 5930, 6082, 6710, 7239, 7997, 10900, 1183, 2489, 2945, 3488, 4165, 4615, 4737, 4111]
TELLING += [494, 587, 960, 1935, 2324, 2687, 3122, 3355, 3540, 3753, 4092, 4144, 4549, 243, 2045, 2315, 2920, 4839]
TELLING += [522, 992, 20967, 30706, 40079]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seeds", "budget"),
    [
        (SEEDS, None),
        ([*range(20), 51, 251, 537, 793, 911], 1),
        (TELLING, None),
        (SHORTEST, None),
        (SERIES, None),
        (BACKLOGS, None),
    ],
    ids=["first", "budget 1", "telling", "shortest", "series", "backlogs"],
)
def test_the_scheduler_keeps_the_five_laws(seeds, budget):
    violations = [each for seed in seeds for each in judge(generate(seed), seed, budget=budget)[1].violations]
    assert not violations, "\n".join(map(str, violations))


def victims(seed):
    """Counts the preemptions of each job for each other job."""
    attempts = judge(generate(seed), seed)[0].attempts.values()
    return Counter((each.job.id, each.made_way_for) for each in attempts if each.made_way_for)


def test_three_guarantees_that_want_one_node_do_not_keep_preempting_each_other():
    assert 0 < victims(30165)["j2", "j7"] < 5


def test_overtakers_live_where_the_guaranteed_borrower_could_not_use_their_room():
    found = victims(30410)
    assert found["j1", "j3"]
    assert not found["j2", "j3"]


def test_a_seed_gives_the_same_workload_and_timeline_each_time(capsys):
    main(["--show", "1"])
    first = capsys.readouterr().out
    main(["--show", "1"])
    assert capsys.readouterr().out == first
    assert all(word in first for word in ("node n0", "submit j1", "start j1@"))


def test_the_report_counts_premises_and_seeds(capsys):
    main(["0", "2"])
    report = capsys.readouterr().out
    assert all(words in report for words in ("a first job waited", "of 3 seeds broke a law"))


def test_a_run_that_fails_is_a_violation():
    def fail(scheduler):
        raise AssertionError("the ledger is wrong")

    [violation] = judge(generate(1), 1, check=fail)[1].violations
    assert str(violation).startswith("seed 1 at 0.0 s, job -, node -: law 0, AssertionError: the ledger is wrong")
