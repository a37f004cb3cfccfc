"""Each allocation of a request fails in turn. It is clearly refused or rightly answered."""

import base64
import gzip
import json

import numpy as np
import pytest
from failing import DURATIONS, essence, rigged_daemon, under_failure
from harness import DIGITS
from PIL import Image
from samples import always, echo, form, noise, npy, oriented, saved, tensor
from serving import DETECTOR, SPIN, first, folder_of, times, total

MODELS = {
    "double": times(2),
    "total": total(),
    "spin": SPIN,
    "detector": DETECTOR,
    "yolo": always([1, 64, 64, 3], y=np.random.default_rng(0).random((1, 6, 84))),
    "segmenter": always([1, 8, 8, 3], y=np.random.default_rng(0).random((1, 8, 8, 5))),
    "pair": echo(tensor("a", "INT8", [2], scale=0.5), tensor("b", "FP32", [-1, 2])),
}
PNG = saved(noise(40, 30))
RAW = np.float32([1, 2, 3]).tobytes()
BINARY = json.dumps(
    {
        "inputs": [tensor("x", "FP32", [3], parameters={"binary_data_size": 12})],
        "outputs": [{"name": "z", "parameters": {"classification": 2}}, {"name": "y"}],
        "parameters": {"binary_data_output": True},
    }
).encode()
PAIR = {
    "id": "7",
    "inputs": [tensor("a", "FP32", [2], data=[1, 2]), tensor("b", "FP32", [1, 2], data=[3, 4])],
}

POSTS = {
    "json": ("/infer?model=pair&dequantize=1", PAIR),
    "long-json": ("/infer?model=double", list(range(1000))),
    "npy": ("/infer?model=double", npy(np.float64([1, 2]))),
    "multipart": ("/infer", form(model="pair", a="[1, 2]", b=npy(np.ones((2, 2), np.float32, order="F")))),
    "gzip": ("/infer?model=double", gzip.compress(b"[1, 2]"), {"Content-Encoding": "gzip"}),
    "binary": ("/v2/models/double/infer", BINARY + RAW, {"Inference-Header-Content-Length": len(BINARY)}),
    "profile": ("/infer?model=double&profile=1", [1, 2]),
    "loop": ("/infer?model=spin", [0]),
    "png": ("/infer?model=digits", PNG),
    "turned-png": (
        "/infer?model=detector",
        saved(Image.fromarray(noise(9, 7)).quantize(8), exif=oriented(6)),
    ),
    # Debian 12's libwebp and libtiff themselves crash if certain small allocations fail, in lossless WebP and
    # in compressed TIFF. The budget never fails those: it reserves their memory before they start.
    "webp": ("/infer?model=digits", saved(noise(40, 30), "WEBP", exif=oriented(6))),
    "tiff": ("/infer?model=digits", saved(noise(40, 30), "TIFF", exif=oriented(6))),
    "palette-tiff": ("/infer?model=digits", saved(Image.fromarray(noise(9, 7)).quantize(8), "TIFF")),
    "bmp": ("/infer?model=digits", saved(noise(40, 30), "BMP")),
    "base64": ("/infer", {"model": "yolo", "image": base64.b64encode(PNG).decode()}),
    "mask": ("/infer?model=segmenter", PNG),
    "deepstack": ("/v1/vision/custom/detector", form(image=PNG, min_confidence="0.1")),
    "index": ("/v2/repository/index", {"ready": True}),
    "refused": ("/infer?model=double", {"inputs": {"w": [1]}}),
}
GETS = ["/models", "/models/double/profile?format=trace", "/metrics", "/v2/models/pair/config"]
GETS += ["/v2/models/stats", "/v1/vision/custom/list", "/openapi.json", "/", "/readyz"]


@pytest.fixture(scope="module")
def rig(ulna, failing, tmp_path_factory):
    with rigged_daemon(ulna, failing, folder_of(tmp_path_factory.mktemp("models"), **MODELS), DIGITS) as rig:
        yield rig


def sweep(rig, duration, ask):
    _, faults = rig
    expected = essence(ask())
    for number in faults.points(stride=1):
        has_failed, reply = under_failure(faults, number, duration, ask)
        assert not reply or essence(reply) == expected, number
        assert essence(ask()) == expected, number
        if not has_failed:
            break
    assert number > 3


@pytest.mark.parametrize("duration", DURATIONS.values(), ids=DURATIONS)
@pytest.mark.parametrize("request_", POSTS.values(), ids=POSTS)
def test_posts(rig, request_, duration):
    sweep(rig, duration, lambda: rig[0].post(*request_))


@pytest.mark.parametrize("duration", DURATIONS.values(), ids=DURATIONS)
@pytest.mark.parametrize(
    "jpeg",
    [saved(noise(40, 30), "JPEG", exif=oriented(6), progressive=p) for p in (False, True)],
    ids=["baseline", "progressive"],
)
def test_jpeg(rig, jpeg, duration):
    sweep(rig, duration, lambda: rig[0].infer(jpeg, model="detector"))


@pytest.mark.parametrize("duration", DURATIONS.values(), ids=DURATIONS)
@pytest.mark.parametrize("path", GETS)
def test_gets(rig, path, duration):
    rig[0].infer([1], model="double").ok()
    sweep(rig, duration, lambda: rig[0].get(path, {"Origin": "http://page.example"}))


@pytest.mark.parametrize("duration", DURATIONS.values(), ids=DURATIONS)
def test_the_first_request_of_a_shape(rig, duration):
    daemon, faults = rig
    for number in faults.points(stride=1):
        x = list(range(100 + number))

        def ask(x=x):
            return daemon.infer(x, model="double")

        has_failed, reply = under_failure(faults, number, duration, ask)
        assert first(reply or ask()) == [2 * value for value in x]
        if not has_failed:
            break


@pytest.mark.parametrize("duration", DURATIONS.values(), ids=DURATIONS)
@pytest.mark.parametrize("failing_step", range(3))
def test_a_refused_step_of_a_sequence_may_be_sent_again(rig, failing_step, duration):
    """After a closed connection a client cannot know, and starts over."""
    daemon, faults = rig
    for number in faults.points(stride=1):
        for step, expected in enumerate([1, 3, 7]):
            query = {"sequence_id": "s", "sequence_start": int(step == 0), "sequence_end": int(step == 2)}
            replies = []

            def ask(query=query, replies=replies):
                replies.append(daemon.infer([1], model="total", **query))
                return replies[-1]

            if step == failing_step:
                has_failed, reply = under_failure(faults, number, duration, ask)
                if not replies:
                    break
            assert first((step == failing_step and reply) or ask()) == [expected], number
        if not has_failed:
            break
