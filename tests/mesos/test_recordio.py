import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heddle.mesos import recordio
from heddle.mesos.errors import MesosError


@given(st.lists(st.text(), max_size=5), st.lists(st.integers(0, 200)))
def test_chunks_may_be_cut_anywhere(texts, cuts):
    records = [json.dumps({"text": text}, ensure_ascii=False).encode() for text in texts]
    stream = b"".join(b"%d\n%s" % (len(record), record) for record in records)
    cuts = [0, *sorted(cuts), max([len(stream), *cuts])]
    chunks = [stream[start:end] for start, end in pairwise(cuts)]
    assert [message["text"] for message in recordio.decode(chunks)] == texts


def test_text_that_is_not_utf8_does_not_end_the_stream():
    assert list(recordio.decode([b'9\n{"a":"\xff"}'])) == [{"a": "\ufffd"}]


@pytest.mark.parametrize("stream", [b"<html>", b"-2\n{}", b"\n", b"0\n", b"2\n[]", b"3\n{{{", b"9" * 11])
def test_anything_else_is_an_error(stream):
    with pytest.raises(MesosError):
        list(recordio.decode([stream]))


def test_an_event_that_is_nested_too_deeply_is_an_error():
    with pytest.raises(MesosError):
        list(recordio.decode([b"100000\n" + b"[" * 100_000]))
