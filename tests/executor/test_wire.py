import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heddle_executor.wire import Records, Responses

cuts = st.lists(st.integers(0, 300))


def pieces(data, cuts):
    borders = sorted({0, len(data), *(min(cut, len(data)) for cut in cuts)})
    return [data[start:end] for start, end in pairwise(borders)]


@given(st.lists(st.dictionaries(st.just("type"), st.text(max_size=20))), cuts)
def test_records_may_be_split_anywhere(events, cuts):
    bodies = [json.dumps(event, ensure_ascii=False).encode() for event in events]
    records = Records()
    stream = b"".join(b"%d\n%s" % (len(body), body) for body in bodies)
    assert [event for piece in pieces(stream, cuts) for event in records.feed(piece)] == events


@given(cuts)
def test_responses_may_be_split_anywhere(cuts):
    stream = (
        b"HTTP/1.1 202 Accepted\r\nDate: x\r\n\r\n"
        b"HTTP/1.1 400 Bad Request\r\ncontent-LENGTH: 4\r\n\r\nNo\r\n"
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nb\r\nHello\r\n\r\nto\r\n1\r\n!\r\n0\r\n\r\n"
        b"HTTP/1.1 503 Unavailable\r\nContent-Length: 0\r\n\r\n"
    )
    responses = Responses()
    assert [each for piece in pieces(stream, cuts) for each in responses.feed(piece)] == [
        (202, b"", True),
        (400, b"No\r\n", True),
        (200, b"", False),
        (200, b"Hello\r\n\r\nto", False),
        (200, b"!", False),
        (200, b"", True),
        (503, b"", True),
    ]


def test_text_that_is_not_utf8_does_not_end_the_stream():
    assert list(Records().feed(b'9\n{"a":"\xc3"}')) == [{"a": "\ufffd"}]


CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    ("parser", "stream"),
    [
        (Records, b"1\n1"),
        (Records, b"3\n{{{"),
        (Records, b"<html>\n"),
        (Records, b"-1\n{} "),
        pytest.param(Records, b"100000\n" + b"[" * 100_000, id="deep"),
        (Responses, b"\r\n\r\n"),
        (Responses, b"HTTP/1.1 400%Bad\r\n\r\n"),
        (Responses, b"No 4\r\n\r\n"),
        (Responses, b"HTTP/1.1 200 OK\r\nContent-Length: 3unked\r\n\r\n"),
        (Responses, b"HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n"),
        (Responses, CHUNKED + b"\xcb\xf2\r\n"),
        (Responses, CHUNKED + b"-2\r\n"),
    ],
)
def test_garbled_bytes_count_as_a_lost_connection(parser, stream):
    with pytest.raises(ConnectionError, match="garbled"):
        list(parser().feed(stream))
