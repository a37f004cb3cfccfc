"""One budget for the process, by the daemon's own count. bench/memory checks the resident size."""

import time

import numpy as np
import pytest
from harness import DIGITS
from samples import npy, tensor
from serving import at_once, first, folder_of, layer, metric, onnx_scaling, save, settings, times

MIB = 1 << 20

# For x of length N its arena is N MiB, and y is the sum of x times 2^18.
SPREAD = {
    "inputs": [tensor("x", "FP32", [-1, 1])],
    "layers": [
        layer("tile", "x", [1, 1 << 18], to="wide"),
        layer("sum", "wide", [0, 1], to="y"),
    ],
    "outputs": ["y"],
}


def reserved(daemon):
    count = metric(daemon, "ulna_memory_reserved_bytes")
    assert count > 0
    return count


def ones(length):
    return npy(np.ones((length, 1), np.float32))


@pytest.fixture(scope="module")
def limit_beyond(serve_for_module):
    """A max_memory that leaves so many MiB beside the program itself, whose size depends on the build."""
    own = reserved(serve_for_module(times(2), "--workers", 2))
    return lambda mib: f"{int(own) // MIB + mib} MiB"


def test_the_default_limit_follows_the_machine(serve):
    daemon = serve(times(2))
    with open("/proc/meminfo") as facts:
        machine = int(facts.readline().split()[1]) * 1024
    assert 0 < reserved(daemon) < metric(daemon, "ulna_memory_limit_bytes") <= 0.75 * machine


def test_a_limit_too_small_for_the_daemon_is_refused(ulna):
    assert "the daemon itself needs" in ulna.fails("serve", "--check", env=settings(max_memory="4 MiB"))


def test_a_model_that_does_not_fit_is_refused_while_the_others_serve(serve, limit_beyond, tmp_path):
    (tmp_path / "huge.onnx").write_bytes(b"")
    with (tmp_path / "huge.onnx").open("r+b") as file:
        file.truncate(1 << 30)
    for name in ("first", "second"):  # Each fits alone.
        (tmp_path / f"{name}.onnx").write_bytes(onnx_scaling(f"{name}.bin", length=5 * MIB))
        (tmp_path / f"{name}.bin").write_bytes(bytes(20 * MIB))
    daemon = serve(folder_of(tmp_path, m=times(2)), "--workers", 2, env=settings(max_memory=limit_beyond(56)))
    assert "past the limit" in daemon.infer([1], model="huge").error(404)
    assert "max_memory" in daemon.infer([1], model="second").error(404)
    assert first(daemon.infer([1], model="m")) == [2] and daemon.get("/v2/models/first/ready").status == 200
    (tmp_path / "first.onnx").unlink()
    daemon.wait_for_log("serving model 'second'")


def test_runs_that_do_not_fit_together_take_turns(serve, limit_beyond):
    daemon = serve(SPREAD, "--workers", 2, env=settings(max_memory=limit_beyond(48)))
    answers = at_once(6, lambda client: first(daemon.infer(ones(28 + client))))
    assert answers == [[(28 + client) << 18] for client in range(6)]
    daemon.infer(ones(100)).error(413)


def test_an_idle_daemon_gives_back_its_arenas(serve):
    daemon = serve(SPREAD)
    at_rest = reserved(daemon)
    daemon.infer(ones(32)).ok()
    assert reserved(daemon) > at_rest + 30 * MIB
    daemon.wait_until(lambda: time.sleep(0.2) or reserved(daemon) < at_rest + MIB, seconds=60)


def test_cached_plans_share_the_models_limit(serve):
    # Each plan keeps a constant of 4 MiB, as a transformer's keeps its causal mask.
    masked = {
        "inputs": [tensor("x", "FP32", [-1, 1])],
        "layers": [
            layer("shape", "x", to="shape"),
            layer("broadcast", {"data": 1.0}, "shape", to="column"),
            layer("tile", "column", [1, 1 << 10], to="mask"),
            layer("add", "x", "mask", to="sum"),
            layer("reduce", "sum", [0, 1], to="y", function="max"),
        ],
        "outputs": ["y"],
    }
    daemon = serve(masked, env=settings(max_model_memory="24 MiB"))
    at_rest = reserved(daemon)
    for length in range(1000, 1016):
        assert first(daemon.infer(ones(length))) == [2]
    assert reserved(daemon) < at_rest + 24 * MIB


def test_a_sequence_keeps_no_copy_of_a_model_without_state(serve, tmp_path):
    save(tmp_path / "m/1/model.json", times(2))
    daemon = serve(tmp_path)
    daemon.infer([1], sequence_id="a", sequence_start=1).ok()
    save(tmp_path / "m/2/model.json", times(4))
    daemon.wait_for_log("'m' version 2")
    assert first(daemon.infer([1], sequence_id="a")) == [4]


def test_what_requests_and_reloads_reserve_comes_back(serve):
    daemon = serve(DIGITS, "--model-control", "--workers", 1)

    def work():
        daemon.post("/v2/repository/models/digits/load").ok()
        for _ in range(20):
            daemon.infer(DIGITS / "samples/7.png", profile=1, sequence_id=1, sequence_start=1).ok()
            daemon.infer({"inputs": [1]}).error(400)
            daemon.get("/models/digits/profile?format=trace").ok()
        daemon.wait_until(lambda: metric(daemon, "ulna_connections") == 1)
        return reserved(daemon)

    work()
    levels = [work() for _ in range(4)]
    assert max(levels) - min(levels) < 4000, levels
