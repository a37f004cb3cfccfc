"""`ulna health`. Every call names an address of the test's own."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.program import TIMEOUT, environment
from serving import settings


@pytest.fixture
def port():
    """A socket that holds a port and does not listen yet, and its address."""
    with socket.socket() as holder:
        holder.settimeout(TIMEOUT)
        holder.bind(("127.0.0.1", 0))
        yield holder, f"127.0.0.1:{holder.getsockname()[1]}"


def test_the_address_comes_from_the_settings_as_for_serve(ulna, serve, port, tmp_path):
    daemon, (_, closed) = serve(env=settings(api_key="secret")), port
    (tmp_path / "open.conf").write_text(f"listen = {daemon.port}\n")
    (tmp_path / "closed.conf").write_text(f"listen = {closed}\n")
    assert ulna("health", "--config", tmp_path / "open.conf").stdout == "alive\n"
    ulna("health", "--config", tmp_path / "closed.conf", env=settings(listen=daemon.port))
    ulna("health", "--listen", daemon.url, env=settings(listen=closed))
    assert ulna.fails("health", "--config", tmp_path / "closed.conf").endswith(
        f"{closed}: Connection refused"
    )


@pytest.mark.parametrize("host", ["0.0.0.0", ""])
def test_a_wildcard_means_loopback(ulna, serve, host):
    ulna("health", "--listen", f"{host}:{serve().port}")


def test_a_unix_socket(ulna, tmp_path):
    listen = ["--listen", "unix:s"]
    with subprocess.Popen(
        [*ulna.command, "serve", *listen], cwd=tmp_path, stderr=subprocess.PIPE, text=True, env=environment()
    ) as process:
        try:
            assert any("info: ready" in line for line in process.stderr)
            assert ulna("health", "--ready", *listen, cwd=tmp_path).stdout == "ready\n"
        finally:
            process.terminate()
    assert "unix:s: No such file" in ulna("health", *listen, cwd=tmp_path, status=1).stderr


def test_a_daemon_without_models_is_alive_but_not_ready(ulna, serve):
    daemon = serve("--model-control")
    ulna("health", "--ready", "--listen", daemon.url)
    daemon.post("/v2/repository/models/digits/unload").ok()
    ulna("health", "--listen", daemon.url)
    assert ulna.fails("health", "--ready", "--listen", daemon.url).endswith("status 503: no model is serving")


def test_silence_is_a_failure(ulna, port):
    holder, address = port
    holder.listen()
    assert ulna.fails("health", "--listen", address).endswith("no answer within 5 s")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"", "closed with no answer"),
        (b"220 mail ready\r\n", "the answer is not HTTP"),
        (b"HTTP/1.1 502 Bad Gateway", "status 502"),
        (b"HTTP/1.0 404 Not Found\r\n\r\n" + b"<p>" * 5000, "status 404"),
        (b'HTTP/1.1 503 x\r\n\r\n{"error": "a\\nb\\u001b"}', "status 503: a?b?"),
    ],
    ids=["nothing", "mail", "cut", "html", "controls"],
)
def test_another_server_on_the_port(ulna, port, answer, cause):
    holder, address = port
    holder.listen()
    with ThreadPoolExecutor() as pool:
        failure = pool.submit(ulna.fails, "health", "--listen", address)
        with holder.accept()[0] as connection:
            assert connection.recv(100).startswith(b"GET /healthz ")
            connection.sendall(answer)
    assert failure.result().endswith(cause)


def test_a_bad_address(ulna):
    assert "expected HOST:PORT" in ulna.fails("health", "--listen", "127.0.0.1:99999", status=2)
    assert "expected HOST:PORT" in ulna.fails("health", env=settings(listen="127.0.0.1:99999"))
