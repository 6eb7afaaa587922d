import socket
from types import SimpleNamespace

import pytest

from tests.offline import guard_connect, guard_lookup


@pytest.mark.parametrize("host", ["example.invalid", "192.0.2.1"])
def test_network_guard(host):
    """The guards wrap recorders here, so no socket is opened."""
    seen = []
    connect = guard_connect(lambda sock, address: seen.append(address[0]))
    lookup = guard_lookup(seen.append)
    sock = SimpleNamespace(family=socket.AF_INET)
    with pytest.raises(pytest.fail.Exception, match=host):
        connect(sock, (host, 80))
    with pytest.raises(pytest.fail.Exception, match=host):
        lookup(host)
    connect(sock, ("127.0.0.1", 80))
    lookup("localhost")
    assert seen == ["127.0.0.1", "localhost"]
