import pytest

from heddle.spec.document import parse_document
from heddle.spec.manifest import load_manifests, read_manifest
from tests.spec.refusals import problem_of

CLEAN = 'SHARD,TITLE\n007,"a, b"\n1.10,é\n'
COLUMNS = {"SHARD": ("007", "1.10"), "TITLE": ("a, b", "é")}


def job_naming(path, folder):
    return parse_document(f"tasks:\n  - items_from: {path}\n", "job.yaml", folder)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        "SHARD\tTITLE\r\n007\ta, b\r\n1.10\té".encode("utf-16"),
        "SHARD;TITLE\n007;a, b\n1.10;é\n".encode(),
        "sep=;\nSHARD;TITLE\n007;a, b\n1.10;é\n".encode(),
        '"SHARD","TITLE"\n"007","a, b"\n"1.10","é"\n'.encode(),
        'SHARD , TITLE\n007 , "a, b"\n 1.10, é \n'.encode(),
        '\n,,,\n,SHARD,TITLE,\n,007,"a, b",\n\n,1.10,é,\n,,,\n'.encode(),
        'SHARD,TITLE\n="007","a, b"\n"=""1.10""",é\n'.encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "s.CSV").write_bytes(content)
    [text] = load_manifests(job_naming("s.CSV", tmp_path)).values()
    assert read_manifest("s.CSV", text, 10) == COLUMNS


def test_a_cell_may_be_empty_or_hold_lines_and_quotes():
    assert read_manifest("s.tsv", 'A\tB\n\t"x\r\n""y"""\n', 10) == {"A": ("",), "B": ('x\n"y"',)}


def test_any_other_file_has_an_item_on_each_line():
    assert read_manifest("s.txt", '\ufeff007\r\n\r\na, "b" \r\n', 10) == {"HEDDLE_ITEM": ("007", 'a, "b"')}


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", None, "is empty"),
        ("A,B\n", None, "no rows below its header"),
        ("007,a\n008,b\n", 1, "`007` is not a variable's name"),
        ("My shards\nA,B\n1,2\n", 1, "`My shards` is not a variable's name"),
        ("Shards,\nA,B\n1,2\n", 2, "a column that the header does not name"),
        (",A\n0,x\n", 2, "a column that the header does not name"),
        ("A,A\n1,2\n", 1, "two columns are called `A`"),
        ('A,B\n"1\n1",2\nTotal\n', 4, "has 1 of the header's 2 cells"),
        ("A,B\n1,2\nA,B\n", 3, "repeats the header"),
        ('A,B\n1,2\n3,"4\n5,6\n', 3, "not a valid row"),
        ("A\n1\0\n", 2, "NUL"),
        ("A\n" + "1\n" * 11, None, "the limit of 10 rows"),
    ],
)
def test_a_doubtful_table_is_refused_at_its_line(text, line, cause):
    problem = problem_of(read_manifest, "s.csv", text, 10)
    assert (problem.file, problem.line) == ("s.csv", line)
    assert cause in problem.cause


@pytest.mark.parametrize(("path", "cause"), [("gone.csv", "no such file"), ("s.xlsx", "is a workbook")])
def test_a_file_that_cannot_be_read_is_named_at_its_key(tmp_path, path, cause):
    problem = problem_of(load_manifests, job_naming(path, tmp_path))
    assert (problem.line, problem.key) == (2, "tasks[0].items_from")
    assert cause in problem.cause
