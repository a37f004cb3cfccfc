"""Real nginx on deploy/nginx/ulna.conf, in front of two replicas."""

import http.client
import importlib
import itertools
import re
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest
from harness import ROOT, Reply, optional
from harness.daemon import encode
from harness.program import TIMEOUT
from serving import first, folder_of, metric, settings, times, total
from shipped import replaced, reserved_port

MAIN = """
daemon off;
user root;  # or its workers could not enter the test's folder
worker_processes 2;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    scgi_temp_path scgi; uwsgi_temp_path uwsgi;
    include ulna.conf;
}
"""
MAX_BODY = 64 << 20


class Fleet:
    """Replica i answers `who` with i + 1, and `total` keeps a sequence's state."""

    def __init__(self, serve, folder, ports):
        self.serve, self.folder = serve, folder
        self.port, *self.replica_ports = ports
        for i in range(2):
            folder_of(folder / str(i), who=times(i + 1), total=total())
        self.replicas = [self.start(i) for i in range(2)]

    def start(self, i, **options):
        return self.serve(self.folder / str(i), port=self.replica_ports[i], **options)

    def tls(self, library=ssl):
        return library.create_default_context(cafile=self.folder / "certificate.pem")

    def client(self):
        return closing(
            http.client.HTTPSConnection("127.0.0.1", self.port, timeout=TIMEOUT, context=self.tls())
        )

    def post(self, path, body, headers=None):
        with self.client() as client:
            return post(client, path, body, headers)

    def step(self, sequence, x, flag=""):
        return self.post(f"/infer?model=total&sequence_id={sequence}{flag and f'&sequence_{flag}=1'}", [x])

    def open_sequences(self):
        return [metric(replica, "ulna_sequences") for replica in self.replicas]

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def post(client, path, body, headers=None):
    client.request("POST", path, encode(body), headers or {})
    response = client.getresponse()
    return Reply(response.status, response.headers, response.read())


@pytest.fixture
def fleet(serve, tmp_path):
    nginx, openssl = optional.program("nginx"), optional.program("openssl")
    certify = "req -x509 -newkey ed25519 -nodes -keyout key.pem -out certificate.pem -subj /CN=test"
    certify += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([openssl, *certify.split()], cwd=tmp_path, check=True, capture_output=True)
    with ExitStack() as stack:
        fleet = Fleet(serve, tmp_path, [stack.enter_context(reserved_port()) for _ in range(3)])
        changes = {f"192.0.2.{i + 1}:8000": f"127.0.0.1:{port}" for i, port in enumerate(fleet.replica_ports)}
        changes |= {"listen 443": f"listen 127.0.0.1:{fleet.port}", "/etc/ssl/ulna": tmp_path}
        text = replaced((ROOT / "deploy/nginx/ulna.conf").read_text(), changes)
        assert set(re.findall(r"^ *(?:server|listen) ([^{\s:]+)", text, re.MULTILINE)) == {"127.0.0.1"}
        (tmp_path / "ulna.conf").write_text(text)
        (tmp_path / "nginx.conf").write_text(MAIN)
        process = stack.enter_context(
            subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"])
        )
        stack.callback(process.terminate)
        fleet.replicas[0].wait_until(lambda: fleet.listens() or process.poll() is not None, "nginx")
        assert process.poll() is None
        yield fleet


@contextmanager
def load(fleet, clients=8):
    """Keep-alive clients that never retry. Gives a function that waits for more of their answers."""
    stop, answers = threading.Event(), []

    def run():
        with fleet.client() as client:
            for x in itertools.count(1):
                if stop.is_set():
                    return
                y = first(post(client, "/infer?model=who", [x] * (20000 if x % 50 == 0 else 1)))
                assert y[0] in (x, 2 * x)
                answers.append(y[0] // x)

    def wait_for(count, of):
        start = len(answers)

        def have_come():
            for running in runs:
                if running.done():
                    running.result()
            return answers[start:].count(of + 1) >= count

        fleet.replicas[of].wait_until(have_come, f"answers from replica {of}")

    with ThreadPoolExecutor(clients) as pool:
        runs = [pool.submit(run) for _ in range(clients)]
        try:
            yield wait_for
        finally:
            stop.set()
    for finished in runs:
        finished.result()
    print(f"{len(answers)} requests, none lost")


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_replicas_restarted_in_turn_under_load_lose_no_request(fleet, how):
    with load(fleet) as wait_for:
        wait_for(50, of=0)
        wait_for(50, of=1)
        for i in [0, 1] * 4:
            getattr(fleet.replicas[i], how)()
            wait_for(100, of=1 - i)
            fleet.replicas[i] = fleet.start(i)
            wait_for(50, of=1 - i)  # So the next to stop is in use.


def test_a_replica_that_answers_503_is_passed_over(fleet):
    for i in range(2):
        fleet.replicas[i].stop()
        folder_of(fleet.folder / f"only{i}", who=times(i + 1))
        fleet.replicas[i] = fleet.serve(
            fleet.folder / f"only{i}", port=fleet.replica_ports[i], env=settings(model_control="yes")
        )
    fleet.replicas[0].post("/v2/repository/models/who/unload").ok()
    assert [first(fleet.post("/infer", [1])) for _ in range(4)] == [[2]] * 4
    assert metric(fleet.replicas[0], 'ulna_requests_total{model="",status="503"}') >= 1


def test_a_sequence_stays_on_one_replica(fleet):
    ids = [*range(1, 17), *(f"mic%20{i}" for i in range(16))]
    for flag, expected in [("start", 1), ("", 3), ("", 7), ("", 15)]:
        assert [first(fleet.step(sequence, 1, flag)) for sequence in ids] == [[expected]] * len(ids)
    counts = fleet.open_sequences()
    assert sum(counts) == len(ids) and min(counts) > 0


def test_a_sequence_outlives_a_restart_of_the_other_replica_but_not_of_its_own(fleet):
    fleet.step("mic", 1, "start").ok()
    own = fleet.open_sequences().index(1)
    fleet.replicas[1 - own].stop()
    assert first(fleet.step("mic", 1)) == [3]
    fleet.replicas[1 - own] = fleet.start(1 - own)
    assert first(fleet.step("mic", 1)) == [7]

    fleet.replicas[own].stop()
    assert "no replica" in fleet.step("mic", 1, "start").error(503)
    fleet.replicas[own] = fleet.start(own)
    assert "needs sequence_start" in fleet.step("mic", 1).error(400)
    assert first(fleet.step("mic", 1, "start")) == [1]


def test_tritons_client_keeps_a_sequence_by_repeating_its_id_in_the_query(fleet):
    triton = optional.module("tritonclient.http")
    x = [triton.InferInput("x", [1], "FP32").set_data_from_numpy(np.ones(1, np.float32))]
    options = {
        "ssl": True,
        "ssl_context_factory": lambda **_: fleet.tls(importlib.import_module("gevent.ssl")),
    }
    with closing(triton.InferenceServerClient(f"127.0.0.1:{fleet.port}", **options)) as client:
        answers = [
            client.infer("total", x, sequence_id=7, sequence_start=not i, query_params={"sequence_id": 7})
            for i in range(4)
        ]
    assert [answer.as_numpy("y")[0] for answer in answers] == [1, 3, 7, 15]


def test_the_limit_on_a_body_is_ulnas(fleet):
    assert fleet.post("/infer?model=who", b"[1]".ljust(MAX_BODY)).status == 200
    too_large = {"Content-Length": str(MAX_BODY + 1)}
    assert "proxy" in fleet.post("/infer?model=who", b"", too_large).error(413)
    assert str(MAX_BODY) in fleet.replicas[0].post("/infer?model=who", b"", too_large).error(413)


def test_connections_to_the_replicas_are_kept(fleet):
    with fleet.client() as client:
        for _ in range(20):
            post(client, "/infer?model=who", [1]).ok()
    assert [metric(replica, "ulna_connections") for replica in fleet.replicas] == [2, 2]  # nginx's and ours


def test_only_ulnas_own_page_may_post(fleet):
    fleet.post("/infer?model=who", [1], {"Origin": f"https://127.0.0.1:{fleet.port}"}).ok()
    fleet.post("/infer?model=who", [1], {"Origin": "https://other.example"}).error(403)


def test_replicas_without_a_key_answer_under_the_proxys_name(fleet):
    name = {"Host": "gateway.example"}
    fleet.post("/infer?model=who", [1], name).ok()
    fleet.post("/infer?model=who", [1], name | {"Origin": "https://gateway.example"}).ok()
    fleet.post("/infer?model=who", [1], name | {"Origin": "https://gateway.example.net"}).error(403)


def test_with_no_replica_the_error_is_json(fleet):
    for replica in fleet.replicas:
        replica.stop()
    reply = fleet.post("/v1/vision/detection", b"x")
    assert "no replica" in reply.error(503)
    assert (reply.headers["Content-Type"], reply.headers["Retry-After"]) == ("application/json", "1")
