"""What the tests of the files under deploy/ share."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager


def replaced(text: str, changes: dict[str, object]) -> str:
    """A shipped file with the test's own addresses and paths. Each must occur, so none is silently kept."""
    for old, new in changes.items():
        assert old in text, f"the file no longer holds '{old}'"
        text = text.replace(old, str(new))
    return text


@contextmanager
def reserved_port() -> Iterator[int]:
    """A loopback port that a server may listen on, and that nothing else takes while the server is down."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
