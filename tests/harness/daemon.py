"""A running `ulna serve` on a free loopback port, and an HTTP client for it."""

import http.client
import json
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

from harness.program import TIMEOUT, Settings, Ulna, environment

T = TypeVar("T")
Headers = Mapping[str, str] | None


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)

    def ok(self) -> Any:
        """The parsed answer of a request that must have succeeded."""
        assert self.status == 200, f"status {self.status}: {self.body[:500]!r}"
        return self.json()

    def error(self, status: int) -> str:
        """The message of a request that must have failed with this status."""
        assert self.status == status, f"status {self.status}, expected {status}: {self.body[:500]!r}"
        return str(self.json()["error"])


def encode(body: Any) -> bytes | None:
    """Bytes and text go as they are, a Path as its content, anything else as JSON."""
    if body is None or isinstance(body, bytes):
        return body
    if isinstance(body, Path):
        return body.read_bytes()
    return (body if isinstance(body, str) else json.dumps(body, default=lambda a: a.tolist())).encode()


def process_status(pid: int, field: str) -> str:
    return Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]


class Daemon:
    """Starts `ulna serve ARGS`. Use it in a `with` block, whose end stops it and checks its exit status."""

    def __init__(
        self,
        ulna: Ulna,
        *args: object,
        env: Settings = None,
        ready: bool = True,
        host: str = "127.0.0.1",
        port: int = 0,
    ) -> None:
        words = [str(ulna.model_file(arg) if isinstance(arg, dict) else arg) for arg in args]
        self._stopped = False
        with tempfile.NamedTemporaryFile(dir=ulna.scratch, suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            self.process = subprocess.Popen(
                [*ulna.command, "serve", *words, "--listen", f"{host}:{port}"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment(env),
            )
        try:
            self.port = int(self.wait_for_log(rf"listening on http://{re.escape(host)}:(\d+)\D")[1])
            self.url = f"http://127.0.0.1:{self.port}"
            if ready:
                self.wait_until(lambda: self.get("/readyz").status == 200, "/readyz")
        except BaseException:
            self.kill()
            raise

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        assert "Sanitizer: " not in self.log, self.log  # One that was killed had no status to tell by.

    @property
    def log(self) -> str:
        """Its standard output and error so far."""
        return self._log.read_text(errors="replace")

    def resident_mb(self, field: str = "VmRSS") -> float:
        """Now, or with VmHWM at its peak."""
        return int(process_status(self.process.pid, field)) * 1024 / 1e6

    def wait_until(self, probe: Callable[[], T | None], what: str = "a condition", seconds: float = 120) -> T:
        """The first true value of `probe`. Fails when the daemon exits or the time runs out."""
        deadline = time.monotonic() + seconds
        while True:
            status = self.process.poll()
            if value := probe():
                return value
            assert status is None, f"exit {status} while waiting for {what}\n{self.log}"
            assert time.monotonic() < deadline, f"waited {seconds} s for {what}\n{self.log}"
            time.sleep(0.01)

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        return self.wait_until(lambda: re.search(pattern, self.log), f"'{pattern}' in the log")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Asserts a clean exit, so a leak or any other sanitizer report fails the test."""
        if self._stopped:
            return
        self.process.send_signal(how)
        try:
            status = self.process.wait(TIMEOUT)
        finally:
            self.kill()
        assert status == 0, f"exit {status}\n{self.log}"

    def kill(self) -> None:
        """Ends it at once, with no check."""
        self._stopped = True
        self.process.kill()
        self.process.wait()

    def socket(self) -> socket.socket:
        """A bare connection, for what an HTTP client would not send."""
        return socket.create_connection(("127.0.0.1", self.port), TIMEOUT)

    def connection(self) -> http.client.HTTPConnection:
        """A keep-alive connection."""
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)

    def request(self, method: str, path: str, body: Any = None, headers: Headers = None) -> Reply:
        """One request on a connection of its own, so any thread may call it."""
        with closing(self.connection()) as connection:
            connection.request(method, path, encode(body), dict(headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def get(self, path: str, headers: Headers = None) -> Reply:
        return self.request("GET", path, None, headers)

    def post(self, path: str, body: Any = b"", headers: Headers = None) -> Reply:
        return self.request("POST", path, body, headers)

    def infer(self, body: Any, headers: Headers = None, **query: object) -> Reply:
        """POST /infer, with keywords as the query: model="m", top=3."""
        return self.post(f"/infer?{urlencode(query)}" if query else "/infer", body, headers)
