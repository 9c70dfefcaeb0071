import pytest

from heddle.core.values.job_spec import Constraint
from heddle.sim.traces.alibaba import read_nodes, read_pods
from heddle.spec.problems import InvalidFile

HEADER = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,creation_time,deletion_time,scheduled_time\n"
PODS = HEADER + "p0,6000,1024,1,460,T4|A10,LS,100,700,200\np1,1000,0,0,0,,BE,300,350,\n"


def read(tmp_path, text, **options):
    (tmp_path / "pods.csv").write_bytes(text.encode())
    return read_pods(tmp_path / "pods.csv", **options)


def test_a_pod_is_one_task_with_whole_gpus_and_some_memory(tmp_path):
    trace = read(tmp_path, PODS)
    found = [(each.at, each.user.name, each.spec.groups[0].resources, each.runs[0].seconds) for each in trace.arrivals]
    assert found == [
        (0, "ls", {"cpus": 6000, "gpus": 1000, "mem": 1_024_000}, (500,)),
        (0, "be", {"cpus": 1000, "mem": 64_000}, (50,)),
    ]
    assert trace.arrivals[0].spec.groups[0].constraints == (Constraint("model", ("T4", "A10")),)
    assert len(trace.notes()) == 2


def test_pods_can_arrive_when_they_were_created(tmp_path):
    assert [arrival.at for arrival in read(tmp_path, PODS, at_once=False).arrivals] == [0, 200]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_spreadsheets_csv_reads_like_a_clean_one(tmp_path, delimiter):
    saved = "\ufeff" + PODS.replace("cpu_milli", " CPU Milli").replace("\n", "\r\n,,,,,,,,,\r\n").replace("p0", '"p0"')
    assert read(tmp_path, saved.replace(",", delimiter)).arrivals == read(tmp_path, PODS).arrivals


def test_nodes_have_their_model_as_an_attribute(tmp_path):
    (tmp_path / "nodes.csv").write_text("sn,cpu_milli,memory_mib,gpu,model\na,32000,1024,0,\nb,8000,1024,2,T4\n")
    plain, with_gpus = read_nodes(tmp_path / "nodes.csv")
    assert (plain.resources, plain.attributes) == ({"cpus": 32000, "mem": 1_024_000}, {})
    assert (with_gpus.resources["gpus"], with_gpus.attributes) == (2000, {"model": ("T4",)})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Pods\n" + PODS, "pods.csv:1: the header has no column name"),
        (PODS + "Total,7000,1024,1,460,,,400,1050,200\n", "pods.csv:4: is a row of totals"),
        (PODS + "p2,1\n", "pods.csv:4: has 2 fields"),
        (PODS.replace("6000", '"6,000"'), "pods.csv:2: cpu_milli is '6,000'"),
        (PODS.replace("6000", "6.000"), "pods.csv:2: cpu_milli is '6.000'"),
        (PODS.replace("6000", "6,000"), "pods.csv:2: has 11 fields"),
    ],
    ids=["title", "totals", "short row", "thousands", "thousands with a point", "shifted columns"],
)
def test_bad_files_are_refused(tmp_path, text, message):
    with pytest.raises(InvalidFile, match=message):
        read(tmp_path, text)


def test_a_pod_that_was_deleted_before_it_began_is_left_out(tmp_path):
    trace = read(tmp_path, PODS.replace("700", "150"))
    assert [each.spec.name for each in trace.arrivals] == ["p1"]
    assert "line 2: deletion_time is '150'" in trace.notes()[0]
