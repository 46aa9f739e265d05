import socket

import pytest

from tests.support.waiting import free_port, wait_for


def test_wait_for_returns_the_first_truthy_value():
    answers = iter([None, [], "ready", "too late"])
    assert wait_for(lambda: next(answers), "an answer") == "ready"


def test_wait_for_says_what_never_came():
    with pytest.raises(TimeoutError, match=r"for a sample; last saw \[\]"):
        wait_for(list, "a sample", timeout=0)


def test_free_port_can_be_listened_on():
    socket.create_server(("127.0.0.1", free_port())).close()
