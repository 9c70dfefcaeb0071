import socket
from contextlib import closing

import pytest

from heddle.mesos.pipeline import Pipeline

ACCEPTED = b"HTTP/1.1 202 Accepted\r\nDate: x\r\n\r\n"
SIZED = b"HTTP/1.1 400 Bad Request\r\nContent-Length: %s\r\n\r\nNo"
CHUNKED = b"HTTP/1.1 400 Bad Request\r\nTransfer-Encoding: chunked\r\n\r\n%s\r\nNo\r\n0\r\n\r\n"


def answers(stream, calls=1):
    """What a pipeline makes of a server that sends these bytes and no more."""
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        closing(Pipeline(f"http://127.0.0.1:{server.getsockname()[1]}/api", {})) as pipeline,
    ):
        pipeline.connect()
        with server.accept()[0] as peer:
            peer.sendall(stream)
            peer.shutdown(socket.SHUT_WR)
            return list(pipeline.post([b"{}"] * calls))


def test_answers_are_read_one_after_another():
    stream = CHUNKED % b"2;name=value" + SIZED % b"2" + ACCEPTED
    assert answers(stream, 3) == [(400, b"No"), (400, b"No"), (202, b"")]


@pytest.mark.parametrize("whole", [ACCEPTED, SIZED % b"2", CHUNKED % b"2"], ids=["empty", "sized", "chunked"])
def test_an_answer_that_is_cut_short_is_no_answer(whole):
    for end in range(len(whole)):
        with pytest.raises(ConnectionError):
            answers(whole[:end])


@pytest.mark.parametrize(
    "stream",
    [
        b"HTTP/1.1 20  OK\r\n\r\n",
        b"18 202\r\n\r\n",
        *(answer % size for answer in (SIZED, CHUNKED) for size in (b"99999999999", b"9" * 33, b"-1", b"x")),
    ],
)
def test_a_garbled_answer_counts_as_a_lost_connection(stream):
    with pytest.raises(ConnectionError):
        answers(stream)
