"""Each allocation of a load fails in turn: import, optimizing, compiling, labels and the first run.

The load is refused for that cause, or the model is whole. What was serving goes on, and nothing leaks.
"""

import numpy as np
import pytest
from failing import DURATIONS, THOROUGH, essence, rigged_daemon, under_failure
from harness import DIGITS, ROOT, optional
from harness.protobuf import field
from large_graphs import SHAPE, fan, ladder, model_bytes
from serving import first, save, settings, times, total


def mixed(net, size):
    return [*ladder(net, size), net.layer("identity", fan(net, size)[0])]


def generated(ending):
    def write(folder):
        if ending == "tflite":
            optional.require_package("ai_edge_litert")
        (folder / f"model.{ending}").write_bytes(model_bytes(mixed, 3, ending))
        return {"inputs": [{"data": np.ones(SHAPE)}] * 2}

    return write


def onnx_with_labels_and_external_weights(folder):
    def entry(key, value):
        return field(1, key) + field(2, value)

    weights = field(1, 2) + field(2, 1) + field(8, "w") + field(13, entry("location", "w.bin")) + field(14, 1)
    x = field(1, "x") + field(
        2, field(1, field(1, 1) + field(2, field(1, field(1, 1)) + field(1, field(1, 2))))
    )
    add = field(1, "x") + field(1, "w") + field(2, "y") + field(4, "Add")
    graph = field(1, add) + field(5, weights) + field(11, x) + field(12, field(1, "y"))
    labels = entry("names", "{0: 'cat', 1: 'dog'}")
    (folder / "model.onnx").write_bytes(
        field(1, 8) + field(7, graph) + field(8, field(2, 18)) + field(14, labels)
    )
    (folder / "w.bin").write_bytes(np.float32([1, 2]).tobytes())
    return [1, 2]


def tflite_with_packed_labels(folder):
    from test_tflite_files import described_model

    described_model(folder)
    return [1, 2, 3]


def digits_with_indexed_labels(folder):
    (folder / "model.tflite").symlink_to(DIGITS / "model.tflite")
    (folder / "labels.txt").write_text("".join(f"{i} digit {i}\n" for i in range(10)))
    return DIGITS / "samples/7.png"


def json_graph(graph):
    return lambda folder: save(folder / "model.json", graph) and [2]


def seed(path):
    def write(folder):
        (folder / f"model{path.suffix}").symlink_to(path)

    return write


SEEDS = ROOT / "tests/fuzz/seeds"
MODELS = {ending: generated(ending) for ending in ("json", "onnx", "pb", "tflite")}
MODELS |= {"flow": seed(SEEDS / "json_graph/if-while-fp32.json"), "state": json_graph(total(3))}
if THOROUGH:
    paths = (
        path
        for path in sorted(SEEDS.glob("*/*"))
        if path.parent.name in ("json_graph", "onnx", "graphdef", "tflite")
    )
    # The first needs a file beside it. Given deflated labels, minizip leaks a buffer when zlib cannot start.
    unfit = ("external.onnx", "metadata.tflite", "reshape-fp32.tflite")
    MODELS |= {path.name: seed(path) for path in paths if path.name not in unfit}
MODELS |= {
    write.__name__: write
    for write in (
        onnx_with_labels_and_external_weights,
        tflite_with_packed_labels,
        digits_with_indexed_labels,
    )
}


def sweep_loads(daemon, faults, folder, body):
    route = f"/v2/repository/models/{folder.name}/load"

    if body is None:
        inputs = daemon.get(f"/models/{folder.name}").ok()["inputs"]
        body = {"inputs": [{"data": np.ones(np.abs(x["shape"] or []).astype(int), int)} for x in inputs]}

    def state():
        return essence(daemon.infer(body, profile=1)), daemon.get(f"/models/{folder.name}").ok().get("labels")

    expected = state()
    assert expected[0][0] == 200 or THOROUGH  # Not every seed takes ones.
    for duration in DURATIONS.values():
        for number in faults.points(stride=11):
            has_failed, reply = under_failure(faults, number, duration, lambda: daemon.post(route))
            assert not reply or reply.status == 200, (number, reply.text)
            assert state() == expected, number
            if not has_failed:
                break
        assert number > 20


@pytest.mark.parametrize("write", MODELS.values(), ids=MODELS)
def test_a_load(ulna, failing, tmp_path, write):
    body = write(tmp_path)
    with rigged_daemon(ulna, failing, tmp_path) as (daemon, faults):
        sweep_loads(daemon, faults, tmp_path, body)


def test_a_load_that_lacked_memory_is_tried_again_unasked(serve, failing, tmp_path):
    faults = failing()
    path = save(tmp_path / "m.json", times(2))
    daemon = serve(path, "--model-control", env=faults.env | settings(watch="no"))
    save(path, times(4))
    for number in faults.points(stride=1):
        under_failure(faults, number, 0, lambda: daemon.post("/v2/repository/models/m/load"))
        if "cannot load model 'm'" in daemon.log:
            break
        save(path, times(4))
    daemon.wait_until(lambda: "reason" not in daemon.get("/models/m").ok(), "the second try")
    assert first(daemon.infer([1])) == [4]
