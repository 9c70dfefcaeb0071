import gzip

import pytest

from heddle.sim.traces import reading
from heddle.sim.traces.swf import read_swf
from heddle.spec.problems import InvalidFile


def line(job=1, submit=0, run=100, given=4, requested=8, limit=600, user=3):
    return f"{job} {submit} 5 {run} {given} -1 -1 {requested} {limit} -1 1 {user} 2 -1 -1 -1 -1 -1\n"


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="log.swf", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_swf(tmp_path / name, **options)

    return write_and_read


def test_a_job_is_a_gang_as_wide_as_its_request(read):
    [arrival] = read("; Version: 2.2\n" + line(job=7, submit=30)).arrivals
    [ranks] = arrival.spec.groups
    assert (arrival.at, arrival.spec.name, arrival.user.name, arrival.user.groups) == (0, "job7", "u3", ("g2",))
    assert (ranks.count, ranks.resources["cpus"], ranks.time_limit, arrival.runs[0].seconds) == (8, 1000, 600, (100,))
    assert arrival.spec.gang


def test_a_log_without_requests_goes_by_what_was_given(read):
    [ranks] = read(line(requested=-1, limit=-1)).arrivals[0].spec.groups
    assert (ranks.count, ranks.time_limit) == (4, None)


def test_odd_jobs_are_counted_in_notes(read):
    trace = read(line(1, run=-1) + line(2, run=0) + line(3, run=601) + line(4, given=-1, requested=-1))
    assert [arrival.spec.name for arrival in trace.arrivals] == ["job2", "job3"]
    assert [note[:36] for note in trace.notes()] == [
        "log.swf: 2 of its jobs are left out,",
        "log.swf: 1 of its jobs outran the ti",
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.swf.gz", gzip.compress(line().encode())),
        ("log.swf", "\ufeff; a BOM\r\n\r\n" + line().replace("\n", "\r\n")),
        ("log.swf", "; Link\xf6ping \x0c 1 2 3\n".encode("latin-1") + line().encode()),
        ("log.swf", line().replace(" ", "\t").replace("\n", " 19 20")),
        ("log.swf", line(run="100.00", requested="8.0")),
    ],
    ids=["gzip", "windows", "latin-1", "tabs and more columns", "decimals"],
)
def test_other_forms_read_like_a_clean_file(read, name, content):
    assert read(content, name).arrivals == read(line()).arrivals


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (line() + "1 2 3\n", "log.swf:2: has 3 of the 18 fields"),
        (line(run="nan"), r"log.swf:1: field 4 \(run time\) is 'nan'"),
        (line(requested=2.5), "not a whole number"),
        (line(requested=3 * 10**6) * 2, "more than 1,000,000 jobs or 5,000,000 tasks"),
        ("; nothing\n", "holds nothing to simulate"),
        (gzip.compress(line().encode()), "must end in .gz"),
    ],
    ids=["short", "nan", "fraction", "huge", "empty", "misnamed gzip"],
)
def test_bad_logs_are_refused(read, content, message):
    with pytest.raises(InvalidFile, match=message):
        read(content)


def test_a_gzip_is_refused_if_it_is_cut_short_or_too_large_inside(read, monkeypatch):
    packed = gzip.compress(line().encode() * 100)
    with pytest.raises(InvalidFile, match="can't be read"):
        read(packed[:-10], "log.gz")
    monkeypatch.setattr(reading, "MAX_BYTES", 1000)
    with pytest.raises(InvalidFile, match="is larger than"):
        read(packed, "log.gz")


def test_limit_stops_reading(read):
    assert len(read(line(1) + line(2) + "rubbish\n", limit=2).arrivals) == 2


def test_time_is_counted_from_the_first_job(read):
    assert [each.at for each in read(line(submit=1500003600) + line(submit=1500000000)).arrivals] == [3600, 0]


@pytest.mark.parametrize("wrong", [{"run": -1500000000}, {"submit": 10**12}, {"requested": 10**8}, {"limit": -7}])
def test_an_impossible_row_is_left_out_with_a_note(read, wrong):
    trace = read(line(1) + line(2, **wrong) + line(3) + line(4, **wrong))
    assert [arrival.spec.name for arrival in trace.arrivals] == ["job1", "job3"]
    assert trace.notes()[0].startswith("log.swf: 2 of its jobs are left out as impossible. The first is on line 2: ")
    with pytest.raises(InvalidFile, match=r"log\.swf:1: "):
        read(line(**wrong))
