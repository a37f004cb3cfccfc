"""systemd's protocols, with the test in systemd's place. tests/deploy/check-packages runs the real one."""

import os
import select
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
from harness.program import TIMEOUT, environment
from samples import npy, tensor
from serving import first, folder_of, head, layer, metric, receive, save, settings, times


class Supervisor:
    """The other end of NOTIFY_SOCKET."""

    def __init__(self, listener):
        self.listener = listener
        self.env = {"NOTIFY_SOCKET": "@" + listener.getsockname()[1:].decode()}

    def next(self):
        return dict(line.split("=", 1) for line in self.listener.recv(4096).decode().splitlines())

    def wait_for(self, **wanted):
        """The messages up to and including the first that has these fields."""
        messages = [self.next()]
        while not wanted.items() <= messages[-1].items():
            messages.append(self.next())
        return messages

    def pending(self):
        messages = []
        self.listener.setblocking(False)
        try:
            while True:
                messages.append(self.next())
        except BlockingIOError:
            return messages
        finally:
            self.listener.settimeout(TIMEOUT)


@pytest.fixture
def systemd():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("")  # The kernel picks an abstract name.
        listener.settimeout(TIMEOUT)
        yield Supervisor(listener)


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@contextmanager
def activated(ulna, listener, *args, env=None, count=1):
    """`ulna serve ARGS` with the socket as descriptor 3, and as 4, of which `count` are announced."""
    passing = f'LISTEN_PID=$$ LISTEN_FDS={count} exec "$@" 3<&0 4<&0 </dev/null'
    command = ["sh", "-c", passing, "sh", *ulna.command, "serve", *args, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(
        command, stdin=listener, stderr=subprocess.PIPE, text=True, env=environment(env)
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def stop(process):
    """Its log."""
    process.terminate()
    log = process.communicate(timeout=TIMEOUT)[1]
    assert process.returncode == 0, log
    return log


def ask(listener, number):
    client = socket.socket(listener.family)
    client.settimeout(TIMEOUT)
    client.connect(listener.getsockname())
    body = b"[%d]" % number
    client.sendall(head("/infer?model=double", len(body)) + body)
    return client


def slow_folder(folder):
    """`double` loads last, after many others."""
    return folder_of(folder, double=times(2), **{f"another{i}": times(3) for i in range(200)})


def test_it_is_ready_once_every_model_serves_and_says_when_it_stops(systemd, serve, tmp_path):
    daemon = serve(slow_folder(tmp_path), env=systemd.env, ready=False)
    *before, ready = systemd.wait_for(READY="1")
    assert first(daemon.infer([1], model="double")) == [2]
    assert before and all(message == {"STATUS": "Loading models"} for message in before)
    assert ready["STATUS"] == "Models: 201 serving"
    daemon.stop()
    last = systemd.pending()[-1]
    assert last["STOPPING"] == "1" and "READY" not in last


def test_it_is_never_ready_if_no_model_loads(systemd, ulna, tmp_path):
    (tmp_path / "broken.onnx").write_bytes(b"\xff")
    ulna.fails("serve", tmp_path, "--listen", "127.0.0.1:0", env=systemd.env)
    messages = systemd.pending()
    assert messages and not any("READY" in message for message in messages)


def test_the_status_follows_the_folder_from_empty(systemd, serve, tmp_path):
    serve(tmp_path, env=systemd.env, ready=False)
    systemd.wait_for(READY="1", STATUS="Waiting for models")
    folder_of(tmp_path, double=times(2))
    systemd.wait_for(STATUS="Models: 1 serving")
    (tmp_path / "broken.onnx").write_bytes(b"\xff")
    systemd.wait_for(STATUS="Models: 1 serving, 1 failed to load")


def test_a_reload_ends_once_the_new_models_serve(systemd, serve, tmp_path):
    daemon = serve(folder_of(tmp_path, double=times(5)), env=systemd.env | settings(watch="no"))
    slow_folder(tmp_path)
    began = time.monotonic()
    daemon.process.send_signal(signal.SIGHUP)
    reloading = systemd.wait_for(RELOADING="1")[-1]
    assert began <= int(reloading["MONOTONIC_USEC"]) / 1e6 <= time.monotonic()
    assert systemd.wait_for(READY="1")[-1]["STATUS"] == "Models: 201 serving"
    assert first(daemon.infer([1], model="double")) == [2]


def test_the_watchdog_starves_while_a_worker_is_stuck(systemd, serve):
    one_long_layer = {
        "inputs": [tensor("x", "FP32", [-1, -1])],
        "layers": [layer("batch_matmul", "x", "x", to="y")],
        "outputs": ["y"],
    }
    limits = settings(backend="reference", answer_timeout="30 ms", stuck_timeout="30 ms")
    daemon = serve(one_long_layer, env=systemd.env | limits | {"WATCHDOG_USEC": "20000"})
    systemd.wait_for(WATCHDOG="1")
    sizes = (int(256 * 1.1**step) for step in range(28))  # Until one is slow enough for this machine.

    def is_stuck():
        systemd.pending()  # A full queue would hold the daemon up.
        return daemon.get("/healthz").status == 503

    def pings_while_stuck():
        systemd.pending()
        if not metric(daemon, "ulna_workers_busy"):
            daemon.infer(npy(np.zeros([next(sizes)] * 2, np.float32)))
        if not is_stuck():
            return None
        systemd.pending()
        time.sleep(0.05)
        pings = systemd.pending()
        return [pings] if is_stuck() else None

    assert daemon.wait_until(pings_while_stuck, "a worker to stay stuck") == [[]]
    assert "error: a worker is stuck" in daemon.log
    systemd.wait_for(WATCHDOG="1")
    daemon.get("/healthz").ok()


def test_a_watchdog_that_is_another_process_s_is_not_fed(systemd, serve):
    serve(env=systemd.env | {"WATCHDOG_USEC": "2000", "WATCHDOG_PID": str(os.getpid())})
    time.sleep(0.1)
    assert not any("WATCHDOG" in message for message in systemd.pending())


def test_clients_of_a_passed_socket_wait_for_the_models(ulna, listener, tmp_path):
    early = ask(listener, 4)
    with activated(ulna, listener, slow_folder(tmp_path)) as process:
        assert first(receive(early)) == [8]
        assert f"listening on http://127.0.0.1:{listener.getsockname()[1]}\n" in stop(process)


def test_restarts_behind_a_passed_socket_lose_no_request(ulna, listener, tmp_path):
    model = save(tmp_path / "double.json", times(2))
    clients = []
    for _ in range(5):
        with activated(ulna, listener, model) as process:
            assert first(receive(ask(listener, 1))) == [2]
            process.terminate()
            clients += [ask(listener, len(clients) + i) for i in range(20)]  # While it stops.
            stop(process)
        clients.append(ask(listener, len(clients)))  # While none runs.
    with activated(ulna, listener, model) as process:
        assert [first(receive(client)) for client in clients] == [[2 * i] for i in range(len(clients))]
        stop(process)


def test_a_failed_start_leaves_the_clients_to_the_next(ulna, listener, tmp_path):
    client = ask(listener, 4)
    with activated(ulna, listener, tmp_path / "double.json") as process:
        assert process.wait(TIMEOUT) == 1
    with activated(ulna, listener, save(tmp_path / "double.json", times(2))) as process:
        assert first(receive(client)) == [8]
        stop(process)


def test_a_stop_while_loading_is_clean(systemd, ulna, listener, tmp_path):
    with activated(ulna, listener, slow_folder(tmp_path), env=systemd.env) as process:
        systemd.wait_for(STATUS="Loading models")
        stop(process)


@pytest.mark.parametrize("is_abstract", [False, True])
def test_a_passed_unix_socket_is_left_as_it_was(ulna, tmp_path, monkeypatch, is_abstract):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("" if is_abstract else "s")
        listener.listen()
        with activated(ulna, listener, save(tmp_path / "double.json", times(2))) as process:
            assert first(receive(ask(listener, 4))) == [8]
            name = "@" + listener.getsockname()[1:].decode() if is_abstract else "s"
            assert f"listening on unix:{name}\n" in stop(process)
        assert not select.select([listener], [], [], 0)[0], "a connection would start the service again"
        ask(listener, 1).close()


def test_sockets_that_cannot_be_served_are_refused(ulna, listener):
    def refusal(passed, count=1):
        with activated(ulna, passed, count=count) as process:
            assert process.wait(TIMEOUT) == 1
            return process.stderr.read()

    assert "2 sockets were passed, expected one" in refusal(listener, count=2)
    with socket.socket(type=socket.SOCK_DGRAM) as datagrams, closing(ask(listener, 1)) as connected:
        assert "ListenStream=" in refusal(datagrams)
        assert "Accept=no" in refusal(connected)


@pytest.mark.parametrize(
    ("form", "is_journal", "start"),
    [("text", True, "<3>error: "), ("json", True, '<3>{"time":"2'), ("text", False, "2")],
)
def test_lines_for_the_journal_carry_their_priority(ulna, tmp_path, form, is_journal, start):
    for name in ("a.onnx", "b.onnx"):
        (tmp_path / name).write_bytes(b"\xff")
    log = tmp_path / "log"
    with log.open("w") as stream:
        named = (log if is_journal else tmp_path).stat()
        env = environment({"JOURNAL_STREAM": f"{named.st_dev}:{named.st_ino}"})
        command = [*ulna.command, "serve", "--check", tmp_path, "--log-format", form]
        assert subprocess.run(command, stderr=stream, env=env, timeout=TIMEOUT).returncode == 1
    assert log.read_text().startswith(start)
