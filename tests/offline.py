"""Keeps the tests off the network."""

import ipaddress
import socket
from contextlib import contextmanager

import pytest


def require_loopback(host):
    """Fail the test. The failure is no Exception, so code that retries cannot swallow it."""
    try:
        local = host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = False
    if not local:
        pytest.fail(f"Tests must stay off the network, but this one tried to reach {host!r}.")


def guard_connect(connect):
    def guarded(sock, address):
        if sock.family in (socket.AF_INET, socket.AF_INET6):
            require_loopback(address[0])
        return connect(sock, address)

    return guarded


def guard_lookup(lookup):
    def guarded(host, *args, **kwargs):
        require_loopback(host)
        return lookup(host, *args, **kwargs)

    return guarded


@contextmanager
def refusing_url():
    """A loopback port that is ours and takes no connections."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{sock.getsockname()[1]}/"


@contextmanager
def offline():
    with pytest.MonkeyPatch.context() as patch, refusing_url() as nowhere:
        for name in ("connect", "connect_ex"):
            patch.setattr(socket.socket, name, guard_connect(getattr(socket.socket, name)))
        for name in ("getaddrinfo", "gethostbyname"):
            patch.setattr(socket, name, guard_lookup(getattr(socket, name)))
        # Subprocesses escape the patches above, so they get a proxy that leads nowhere.
        proxies = {"http_proxy": nowhere, "https_proxy": nowhere, "no_proxy": "127.0.0.1,localhost"}
        for name, value in proxies.items():
            patch.setenv(name, value)
            patch.setenv(name.upper(), value)
        yield
