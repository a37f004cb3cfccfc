"""Starting, Ulna's own routes, the log, and stopping."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from harness import DIGITS
from harness.program import environment
from samples import echo, tensor
from serving import (
    FOREVER,
    SPIN,
    at_once,
    enqueue,
    first,
    folder_of,
    head,
    is_cut,
    metric,
    occupied,
    receive,
    save,
    send,
    settings,
    times,
    wait_for_metric,
)

ANY_PORT = ("--listen", "127.0.0.1:0")


@pytest.fixture(scope="module")
def daemon(serve_for_module, tmp_path_factory):
    quantized = echo(tensor("q", "INT8", [1, 2], scale=0.5, zero_point=-3))
    folder = folder_of(tmp_path_factory.mktemp("models"), double=times(2), quantized=quantized)
    (folder / "broken.tflite").write_bytes(b"not a model")
    return serve_for_module(folder)


@pytest.mark.parametrize("sample", sorted((DIGITS / "samples").iterdir()), ids=lambda path: path.name)
def test_with_no_model_it_serves_digits(serve, sample):
    answer = serve().infer(sample).ok()
    assert (answer["model_name"], answer["classes"][0]["label"]) == ("digits", sample.name[0])


def test_the_model_is_named_in_the_query_or_the_body(daemon):
    assert first(daemon.infer({"inputs": [1, 2]}, model="double")) == [2, 4]
    assert first(daemon.infer({"model": "double", "inputs": [3]})) == [6]
    assert "'double', 'quantized'" in daemon.infer([1]).error(400)
    assert "no model 'triple'" in daemon.infer([1], model="triple").error(404)
    assert "version 1, not '2'" in daemon.infer([1], model="double", version=2).error(404)


def test_a_bad_model_is_reported_and_the_others_serve(daemon):
    assert len(re.findall(r"error: .*broken\.tflite", daemon.log)) == 1
    broken = daemon.get("/models/broken").ok()
    assert broken["state"] == "UNAVAILABLE" and "broken.tflite" in broken["reason"]
    assert "broken.tflite" in daemon.infer([1], model="broken").error(404)


def test_models_are_described(daemon):
    models = daemon.get("/models").ok()["models"]
    assert [model["name"] for model in models] == ["broken", "double", "quantized"]
    assert models[2] == daemon.get("/models/quantized").ok()
    assert models[2]["inputs"] == [tensor("q", "INT8", [1, 2], scale=0.5, zero_point=-3)]
    assert (models[1]["state"], models[1]["versions"]) == ("READY", ["1"])
    assert models[1]["backends"]
    daemon.get("/models/triple").error(404)


def test_the_profile_covers_the_requests_so_far(serve):
    daemon = serve(times(2))
    (name,) = (model["name"] for model in daemon.get("/models").ok()["models"])
    assert daemon.get(f"/models/{name}/profile").ok()["runs"] == 0
    assert [daemon.infer([1], profile=1).ok()["profile"]["runs"] for _ in range(3)] == [1, 1, 1]
    profile = daemon.get(f"/models/{name}/profile").ok()
    assert profile["runs"] == 3 and [layer["name"] for layer in profile["layers"]] == ["y", "z"]
    assert daemon.get(f"/models/{name}/profile?format=trace").ok()["traceEvents"]
    assert "json or trace" in daemon.get(f"/models/{name}/profile?format=svg").error(400)


def test_wrong_routes_and_methods(daemon):
    assert "/nowhere" in daemon.get("/nowhere").error(404)
    daemon.get("/models/..%2F..%2Fdouble").error(404)
    refusal = daemon.get("/infer")
    assert "expected POST" in refusal.error(405) and refusal.headers["Allow"] == "POST"
    assert daemon.request("DELETE", "/models").headers["Allow"] == "GET, HEAD"
    assert daemon.request("HEAD", "/healthz").status == daemon.get("/models/").status == 200
    assert "32 options" in daemon.post("/infer?" + "&".join(f"k{i}=1" for i in range(33)), [1]).error(400)


def test_a_connection_outlives_refusals(daemon):
    with closing(daemon.connection()) as connection:
        for path, body, status in [
            ("/x", "[1]", 404),
            ("/infer", "{", 400),
            ("/infer?model=double", "[1]", 200),
        ]:
            connection.request("POST", path, body)
            response = connection.getresponse()
            response.read()
            assert (response.status, response.will_close) == (status, False)


def test_chunked_and_pipelined_requests(daemon):
    with closing(daemon.connection()) as connection:
        connection.request("POST", "/infer?model=double", iter([b"[1,", b"2]"]))
        assert json.load(connection.getresponse())["outputs"][0]["data"] == [2, 4]
    with closing(daemon.socket()) as client:
        path = "/infer?model=double"
        client.sendall(head(path, 3) + b"[1]" + head(path, 3, "Connection: close") + b"[4]")
        replies = b"".join(iter(lambda: client.recv(4096), b""))
    assert re.findall(rb'"data":\[(\d)', replies) == [b"2", b"2", b"8", b"8"]


def test_each_of_many_clients_gets_its_own_answers(daemon):
    def ask(client):
        return [first(daemon.infer([client, i], model="double")) for i in range(20)]

    assert at_once(16, ask) == [[[2 * client, 2 * i] for i in range(20)] for client in range(16)]


def test_if_no_model_loads_it_exits_with_the_cause(ulna, tmp_path):
    assert f"no model in {tmp_path}" in ulna.fails("serve", tmp_path, *ANY_PORT, env=settings(watch="no"))
    assert "No such file" in ulna.fails("serve", tmp_path / "absent", *ANY_PORT)
    assert "No such file" in ulna.fails("serve", tmp_path / "absent.onnx", *ANY_PORT)
    (tmp_path / "a.tflite").write_bytes(b"not a model")
    assert ulna("serve", tmp_path, *ANY_PORT, status=1).stderr.count("a.tflite") == 1
    (tmp_path / "b.onnx").write_bytes(b"")
    assert "no model loads" in ulna.fails("serve", tmp_path, *ANY_PORT)


def test_an_empty_folder_is_waited_on(ulna, serve, tmp_path):
    assert "no model in" in ulna.fails("serve", "--check", tmp_path)
    daemon = serve(tmp_path, ready=False)
    daemon.wait_for_log("warning: no model in .*; waiting for one")
    daemon.wait_until(lambda: "no model is serving" in daemon.get("/readyz").error(503))
    assert "no model is serving" in daemon.infer([1]).error(503)
    daemon.get("/healthz").ok()
    folder_of(tmp_path, double=times(2))
    daemon.wait_until(lambda: daemon.get("/readyz").status == 200)
    assert first(daemon.infer([1])) == [2]


def test_wrong_usage_and_a_taken_port(ulna, daemon):
    assert "HOST:PORT" in ulna.fails("serve", "--listen", "127.0.0.1:99999", status=2)
    assert "1 to 256" in ulna.fails("serve", "--workers", 0, status=2)
    assert "abacus" in ulna.fails("serve", "--backend", "abacus", status=2)
    assert "already in use" in ulna.fails("serve", "--listen", f"127.0.0.1:{daemon.port}")


def test_check_fails_on_any_bad_model(ulna, tmp_path):
    folder_of(tmp_path, double=times(2))
    assert "(1 in all)" in ulna("serve", "--check", tmp_path).stdout
    (tmp_path / "broken.onnx").write_bytes(b"\xff" * 9)
    assert "broken.onnx" in ulna.fails("serve", "--check", tmp_path)


def test_a_unix_socket_replaces_tcp(ulna, tmp_path):
    with closing(socket.socket(socket.AF_UNIX)) as stale:
        stale.bind(str(tmp_path / "s"))
    command = [*ulna.command, "serve", "--listen", "unix:s", save(tmp_path / "double.json", times(2))]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, env=environment()
    ) as process:
        try:
            assert any("info: ready" in line for line in process.stderr)
            assert "already in use" in ulna("serve", "--listen", "unix:s", cwd=tmp_path, status=1).stderr
            client = socket.socket(socket.AF_UNIX)
            client.connect(str(tmp_path / "s"))
            client.sendall(head("/infer", 3) + b"[4]")
            assert first(receive(client)) == [8]
        finally:
            process.terminate()
        assert process.wait() == 0
    assert not (tmp_path / "s").exists()


def test_the_log_as_json_keeps_users_text_on_one_line(serve):
    daemon = serve(env=settings(log_format="JSON", log_level="debug"))
    daemon.get("/a%0Aforged%22%FF").error(404)
    lines = [json.loads(line) for line in daemon.log.splitlines()]
    assert all(set(line) == {"time", "level", "message"} for line in lines)
    assert any(line["level"] == "debug" and "GET /readyz: 200" in line["message"] for line in lines)
    assert lines[-1]["level"] == "warning" and lines[-1]["message"].startswith('GET /a?forged"?: 404')


def test_a_flood_of_refusals_does_not_flood_the_log(serve):
    daemon = serve()
    for _ in range(200):
        daemon.get("/nowhere")
    assert 20 <= daemon.log.count("/nowhere: 404") < 200


@pytest.mark.parametrize("kind", ["pipe", "socket", "terminal"])
def test_a_log_that_nobody_reads_holds_nothing_up(ulna, kind):
    makers = {
        "pipe": os.pipe,
        "terminal": os.openpty,
        "socket": lambda: [s.detach() for s in socket.socketpair()],
    }
    ours, theirs = makers[kind]()
    words = [*ulna.command, "serve", "--listen=127.0.0.1:0", "--log-level=debug"]
    with subprocess.Popen(words, stderr=theirs, env=environment(None)) as process, open(ours, "rb", 0) as log:
        os.close(theirs)
        try:
            port = int(re.search(rb"127\.0\.0\.1:(\d+)", log.readline())[1])
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as client:

                def get(path):
                    client.request("GET", path)
                    return client.getresponse().read()

                for _ in range(1000):
                    get("/" + "long" * 100)
                assert float(re.search(rb"\nulna_log_dropped_lines_total (\S+)", get("/metrics"))[1]) > 0
                text = b""
                while b"lines of the log were dropped" not in text:
                    text += log.read(1 << 20)
                    get("/healthz?again"), get("/absent")
                for _ in range(1000):
                    get("/" + "long" * 100)
            process.terminate()
            assert process.wait(20) == 0
        finally:
            process.kill()


def test_an_idle_daemon_never_wakes(serve, tmp_path):
    daemon = serve(folder_of(tmp_path, double=times(2)))
    daemon.infer([1]).ok()

    def switches():
        threads = Path(f"/proc/{daemon.process.pid}/task").glob("*/status")
        texts = [path.read_text() for path in threads]
        return [re.findall(r"ctxt_switches:\s*(\d+)", text) for text in texts]

    def sleeps_for_a_while():
        before = switches()
        time.sleep(1.5)
        return switches() == before

    daemon.wait_until(sleeps_for_a_while, "all threads to stay asleep", seconds=15)


def test_a_drain_answers_all_that_was_accepted(serve, tmp_path):
    daemon = serve(folder_of(tmp_path, spin=SPIN, double=times(2)), "--workers", 1)
    with occupied(daemon), closing(daemon.socket()) as idle, closing(daemon.socket()) as probe:
        waiting = [enqueue(daemon, "/infer?model=double", [i]) for i in range(3)]
        uploading = daemon.socket()
        uploading.sendall(head("/infer?model=double", 3) + b"[")
        probe.sendall(b"GET /readyz HTTP/1.1\r\n")
        daemon.get("/healthz").ok()
        daemon.process.send_signal(signal.SIGTERM)
        assert is_cut(idle)
        with pytest.raises(ConnectionRefusedError):
            daemon.socket()
        probe.sendall(b"Host: localhost\r\n\r\n")
        assert "stopping" in receive(probe).error(503)
        uploading.sendall(b"3]")
    replies = [receive(client) for client in [*waiting, uploading]]
    assert [first(reply) for reply in replies] == [[0], [2], [4], [6]]
    assert all(reply.headers["Connection"] == "close" for reply in replies)
    assert daemon.process.wait(60) == 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_under_load_gives_no_wrong_answer(serve, how):
    daemon = serve(times(2))
    stopper = threading.Thread(
        target=lambda: (daemon.wait_until(lambda: len(answers) > 100), daemon.process.send_signal(how))
    )
    answers = []

    def ask(client):
        # A connection is either refused or answered; one that meets the closing listener is reset.
        with suppress(ConnectionError):
            for i in range(5000):
                answers.append(first(daemon.infer([client + i])) == [2 * (client + i)])

    stopper.start()
    at_once(8, ask)
    stopper.join()
    assert all(answers) and daemon.process.wait(60) == 0


def test_metrics_count_requests_by_model_and_status(serve, tmp_path):
    daemon = serve(folder_of(tmp_path, spin=SPIN, **{'a"b\\c\n': times(2)}))
    for body in ([1], [2], [1, 2], b"{"):
        daemon.infer(body, model="spin")
    daemon.infer([1], model="absent")
    with closing(send(daemon, "/infer?model=spin", FOREVER)):
        wait_for_metric(daemon, "ulna_workers_busy", 1)
    wait_for_metric(daemon, 'ulna_requests_total{model="spin",status="499"}', 1)
    expected = {
        'ulna_requests_total{model="spin",status="200"}': 2,
        'ulna_requests_total{model="spin",status="400"}': 2,
        'ulna_requests_total{model="",status="404"}': 1,
        'ulna_request_duration_seconds_bucket{model="spin",le="+Inf"}': 2,
        'ulna_queue_duration_seconds_count{model="spin"}': 2,
        r'ulna_model_ready{model="a\"b\\c\n"}': 1,
        'ulna_model_loads_total{model="spin",result="ok"}': 1,
    }
    assert {sample: metric(daemon, sample) for sample in expected} == expected
    assert metric(daemon, "process_resident_memory_bytes") > 0
    wait_for_metric(daemon, "ulna_request_memory_bytes", 0)
