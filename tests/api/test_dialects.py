"""The bodies of the Open Inference Protocol and of DeepStack."""

import gzip
import json
import struct

import numpy as np
import pytest
from samples import always, echo, form, noise, oriented, saved, tensor

LENGTH = "Inference-Header-Content-Length"
MODELS = {
    "pair": echo(tensor("a", "INT8", [3]), tensor("b", "FP32", [-1, 2])),
    "rows": echo(tensor("x", "FP32", [-1, 2])),
    "wide": echo(tensor("real", "FP64", [6]), tensor("depth", "UINT16", [2]), tensor("count", "UINT32", [1])),
    "pets": echo(tensor("x", "FP32", [1, 3])),
    "ssd": always(
        [1, 8, 8, 3],
        boxes=[[[0.1, 0.2, 0.5, 0.6]] * 30],
        classes=[[1] + [0] * 29],
        scores=[np.linspace(0.9, 0.5, 30)],
        count=[30],
    ),
}
LABELS = {"pets": "cat\ndog\nfish\n", "ssd": "cat\n???\n"}
A, B = struct.pack("3b", 1, -2, 3), struct.pack("2f", 0.5, -4)


@pytest.fixture(scope="module")
def daemon(ulna, serve_for_module):
    files = {name: ulna.model_file(graph, name) for name, graph in MODELS.items()}
    for name, text in LABELS.items():
        files[name].with_suffix(".labels.txt").write_text(text)
    return serve_for_module(*files.values())


def binary(name, datatype, shape, size):
    return tensor(name, datatype, shape, parameters={"binary_data_size": size})


def post(daemon, model, header, data=b"", pack=False):
    text = json.dumps(header).encode()
    headers = {LENGTH: str(len(text))} | ({"Content-Encoding": "gzip"} if pack else {})
    return daemon.post(
        f"/v2/models/{model}/infer", gzip.compress(text + data) if pack else text + data, headers
    )


def split(reply):
    assert reply.status == 200, reply.body
    length = int(reply.headers[LENGTH])
    return json.loads(reply.body[:length])["outputs"], reply.body[length:]


BOTH = [binary("a", "INT8", [3], 3), binary("b", "FP32", [1, 2], 8)]


@pytest.mark.parametrize("pack", [False, True])
def test_binary_tensors_go_both_ways(daemon, pack):
    reply = post(daemon, "pair", {"inputs": BOTH, "parameters": {"binary_data_output": True}}, A + B, pack)
    assert split(reply) == ([binary("a_out", "INT8", [3], 3), binary("b_out", "FP32", [1, 2], 8)], A + B)


def test_requested_outputs_come_in_their_order_and_form(daemon):
    header = {
        "inputs": [tensor("a", "INT8", [3], data=[1, -2, 3]), BOTH[1]],
        "outputs": [{"name": "b_out", "parameters": {"binary_data": False}}, {"name": "a_out"}],
        "parameters": {"binary_data_output": True, "priority": 2, "timeout": 10**8, "unknown": [1]},
    }
    outputs, data = split(post(daemon, "pair", header, B))
    assert outputs == [tensor("b_out", "FP32", [1, 2], data=[0.5, -4]), binary("a_out", "INT8", [3], 3)]
    assert data == A


def test_a_json_answer_has_the_protocols_keys_alone(daemon):
    body = {"id": "", "inputs": [tensor("x", "FP32", [1, 3], data=[1, 2, 3])]}
    outputs = [tensor("x_out", "FP32", [1, 3], data=[1, 2, 3])]
    answer = daemon.post("/v2/models/pets/infer", body).ok()
    assert answer == {"model_name": "pets", "model_version": "1", "id": "", "outputs": outputs}


def test_a_raw_body_is_the_only_input(daemon):
    reply = daemon.post("/v2/models/rows/infer", B + B, {LENGTH: "0"})
    assert split(reply) == ([binary("x_out", "FP32", [2, 2], 16)], B + B)
    assert "7 bytes came" in daemon.post("/v2/models/rows/infer", B[:7], {LENGTH: "0"}).error(400)


def test_classification_gives_scores_indices_and_labels(daemon):
    def classify(model, shape, data, **parameters):
        outputs = [{"name": "x_out", "parameters": {"classification": 2, **parameters}}]
        return post(daemon, model, {"inputs": [tensor("x", "FP32", shape, data=data)], "outputs": outputs})

    best = ["3.000000:2:fish", "1.500000:0:cat"]
    assert classify("pets", [1, 3], [1.5, 0, 3]).ok()["outputs"] == [tensor("x_out", "BYTES", [2], data=best)]
    _, data = split(classify("pets", [1, 3], [1.5, 0, 3], binary_data=True))
    assert data == b"".join(struct.pack("<I", len(text)) + text.encode() for text in best)
    (batch,) = classify("rows", [2, 2], [1, 2, 4, 3]).ok()["outputs"]
    assert (batch["shape"], [text[-1] for text in batch["data"]]) == ([2, 2], list("1001"))


@pytest.mark.parametrize(
    ("inputs", "data", "words"),
    [
        (BOTH, A + B[:7], "input 'b': binary_data_size is 8, but 7 bytes are left"),
        (BOTH, A + B + b"x", "1 bytes follow"),
        ([binary("a", "INT8", [3], 2)], A, "input 'a': 2 bytes of data came, expected 3"),
        ([binary("a", "INT8", [3], -3)], A, "binary_data_size is '-3'"),
        ([BOTH[0], binary("b", "FP64", [1, 2], 16)], A + B + B, "datatype FP64 came, expected FP32"),
        ([BOTH[0], BOTH[0]], A + A, "input 'a' came twice"),
    ],
)
def test_binary_tensors_must_add_up(daemon, inputs, data, words):
    assert words in post(daemon, "pair", {"inputs": inputs}, data).error(400)


def test_the_header_length_must_lie_within_the_body(daemon):
    assert LENGTH in daemon.post("/v2/models/pair/infer", "{}", {LENGTH: "3"}).error(400)


def test_deepstack_gets_twenty_labelled_boxes_in_stored_pixels(daemon):
    picture = saved(noise(200, 100), "JPEG", exif=oriented(6))
    answer = daemon.post("/v1/vision/custom/ssd", form(api_key="", image=picture)).ok()
    assert (answer["success"], len(answer["predictions"])) == (True, 20)
    assert answer["predictions"][0] == {
        "label": "cat",
        "confidence": pytest.approx(0.9 - 0.4 / 29),
        **{"x_min": 20, "y_min": 40, "x_max": 100, "y_max": 80},
    }
    assert (
        daemon.post("/v1/vision/custom/ssd", form(min_confidence="0.95", image=picture)).ok()["predictions"]
        == []
    )


def test_deepstack_needs_a_picture_and_a_threshold_in_range(daemon):
    assert "'image'" in daemon.post("/v1/vision/custom/ssd", form(api_key="")).error(400)
    body = form(min_confidence="40", image=saved(noise(2, 2)))
    assert "min_confidence is '40'" in daemon.post("/v1/vision/custom/ssd", body).error(400)


def test_float64_and_unsigned_tensors_come_back_whole(daemon):
    reals = [0.1, 1700000017.8832612, -2.0, 1e300, 2.2250738585072014e-308, "NaN"]
    inputs = [
        tensor("real", "FP64", [6], data=reals),
        tensor("depth", "UINT16", [2], data=[0, 65535]),
        tensor("count", "UINT32", [1], data=[2**32 - 1]),
    ]
    for route in "/v2/models/wide/infer", "/infer?model=wide":
        outputs = daemon.post(route, {"inputs": inputs}).ok()["outputs"]
        assert outputs == [x | {"name": x["name"] + "_out"} for x in inputs]
    inputs[1]["data"] = [0, 65536]
    assert "0 to 65535" in daemon.post("/v2/models/wide/infer", {"inputs": inputs}).error(400)
