"""The programs that people already run, unchanged. A test is skipped when its client is not installed.

promtool comes with Debian's `prometheus`; the `perf-analyzer` wheel needs glibc 2.38.
"""

import json
import shutil
import subprocess
from contextlib import closing

import numpy as np
import pytest
from harness import DIGITS, optional
from samples import echo, form, noise, saved, tensor
from serving import DETECTOR, folder_of, settings, times, total


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = folder_of(
        tmp_path_factory.mktemp("models"),
        double=times(2),
        total=total(),
        detector=DETECTOR,
        exact=echo(tensor("i", "INT64", [2]), tensor("f", "FP32", [3])),
        batched=echo(tensor("x", "FP32", [-1, 4])),
        **{'é \\"': times(2)},
    )
    (folder / "detector.labels.txt").write_text("person\ncat\n")
    shutil.copytree(DIGITS, folder / "digits")
    return folder


@pytest.fixture(scope="module")
def daemon(serve_for_module, models):
    return serve_for_module(models, "--model-control")


@pytest.fixture(scope="module")
def triton():
    return optional.module("tritonclient.http")


@pytest.fixture
def client(triton, daemon):
    with closing(triton.InferenceServerClient(f"127.0.0.1:{daemon.port}")) as connected:
        yield connected


def inputs(triton, binary=True, **arrays):
    from tritonclient.utils import np_to_triton_dtype

    return [
        triton.InferInput(name, a.shape, np_to_triton_dtype(a.dtype)).set_data_from_numpy(a, binary)
        for name, a in arrays.items()
    ]


def test_triton_health_metadata_and_config(triton, client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("double", "1") and client.is_model_ready('é \\"')
    assert not client.is_model_ready("double", "2") and not client.is_model_ready("absent")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.get_model_metadata("batched")["inputs"] == [tensor("x", "FP32", [-1, 4])]
    batched, digits = client.get_model_config("batched"), client.get_model_config("digits")
    assert batched["max_batch_size"] > 0 and batched["input"][0]["dims"] == [4]
    assert digits["max_batch_size"] == 0 and digits["input"][0]["format"] == "FORMAT_NHWC"
    with pytest.raises(triton.InferenceServerException, match="no model 'absent'"):
        client.get_model_metadata("absent")


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_triton_inference_keeps_every_value(triton, client, binary, compression):
    i, f = np.array([9007199254740993, -(2**63)]), np.array([np.nan, np.inf, -np.inf], np.float32)
    wanted = [triton.InferRequestedOutput(name, binary) for name in ("f_out", "i_out")]
    result = client.infer(
        "exact",
        inputs(triton, binary, i=i, f=f),
        outputs=wanted,
        request_id="7",
        request_compression_algorithm=compression,
        response_compression_algorithm=compression,
    )
    assert result.get_response()["id"] == "7" and result.as_numpy("i_out").tolist() == i.tolist()
    np.testing.assert_array_equal(result.as_numpy("f_out"), f)


def test_triton_classification(triton, client):
    wanted = [triton.InferRequestedOutput("y", class_count=2)]
    result = client.infer("double", inputs(triton, x=np.float32([1, 3, 2])), outputs=wanted)
    assert result.as_numpy("y").tolist() == [b"6.000000:1", b"4.000000:2"]


def test_triton_sequences(triton, client):
    def step(sequence, x, **flags):
        result = client.infer("total", inputs(triton, x=np.float32([x])), sequence_id=sequence, **flags)
        return result.as_numpy("y")[0]

    ids = [2**64 - 1, 2**64 - 2, "text"]
    assert [step(name, i + 1, sequence_start=True) for i, name in enumerate(ids)] == [1, 2, 3]
    assert [step(name, 1, sequence_end=True, priority=1, timeout=10**8) for name in ids] == [3, 5, 7]


def test_triton_statistics(triton, client):
    (before,) = client.get_inference_statistics("double")["model_stats"]
    client.infer("double", inputs(triton, x=np.float32([1])))
    with pytest.raises(triton.InferenceServerException, match="'x'"):
        client.infer("double", inputs(triton, x=np.float32([[1, 2], [3, 4]])))
    (after,) = (
        entry for entry in client.get_inference_statistics()["model_stats"] if entry["name"] == "double"
    )
    assert after["inference_count"] == before["inference_count"] + 1
    for key in ("success", "fail", "queue", "compute_infer"):
        assert after["inference_stats"][key]["count"] == before["inference_stats"][key]["count"] + 1
        assert after["inference_stats"][key]["ns"] > before["inference_stats"][key]["ns"]


def test_triton_repository(client, daemon):
    def states():
        return {entry["name"]: entry["state"] for entry in client.get_model_repository_index()}

    client.unload_model("double")
    assert states()["double"] == "UNAVAILABLE" and not client.is_model_ready("double")
    assert "double" not in [
        entry["name"] for entry in daemon.post("/v2/repository/index", {"ready": True}).ok()
    ]
    client.load_model("double")
    assert set(states().values()) == {"READY"}


@pytest.mark.parametrize("flags", ["-m digits", "-m batched -b 2 --async", "-m total --sequence-length 4"])
def test_perf_analyzer(daemon, flags):
    command = [
        optional.program("perf_analyzer"),
        "-u",
        f"127.0.0.1:{daemon.port}",
        *flags.split(),
        "--request-count",
        40,
    ]
    report = run(*command)
    assert "Throughput" in report and "Successful request count" in report


def test_deepstack_python(serve, models):
    deepstack = optional.module("deepstack.core")
    daemon = serve(models, env=settings(api_key="key"))
    picture = saved(noise(200, 100), "JPEG")
    cat = {"label": "cat", "confidence": 0.875, "x_min": 50, "y_min": 25, "x_max": 150, "y_max": 75}

    def detect(**options):
        return deepstack.DeepstackObject("127.0.0.1", daemon.port, **options).detect(picture)

    assert detect(api_key="key") == detect(api_key="key", custom_model="detector") == [cat]
    assert [found["label"] for found in detect(api_key="key", min_confidence=0.1)] == ["cat", "person"]
    assert detect(api_key="key", min_confidence=0.9) == []
    with pytest.raises(deepstack.DeepstackException, match="401"):
        detect(api_key="wrong")


def test_which_detector_deepstack_routes_use(serve, tmp_path):
    body = form(image=saved(noise(8, 8)))
    assert "no model that detects" in serve().post("/v1/vision/detection", body).error(404)
    folder = folder_of(tmp_path, a=DETECTOR, b=DETECTOR, double=times(2))
    daemon = serve(folder)
    assert daemon.post("/v1/vision/custom/list").ok() == {"success": True, "models": ["a", "b"]}
    assert "detection_model" in daemon.post("/v1/vision/detection", body).error(400)
    assert daemon.post("/v1/vision/custom/double", body).json()["success"] is False
    assert serve(folder, env=settings(detection_model="b")).post("/v1/vision/detection", body).ok()["success"]


def test_promtool_finds_the_metrics_clean(daemon):
    daemon.infer([1], model="double").ok()
    assert run(optional.program("promtool"), "check", "metrics", input=daemon.get("/metrics").text) == ""


def test_schemathesis_finds_no_fault(serve, models, tmp_path):
    command = optional.program("schemathesis")
    daemon = serve(models, "--model-control")
    description = daemon.get("/openapi.json").ok()
    parameters = description["components"]["parameters"]
    for key in ("name", "model"):  # Names that exist, or it would see little but 404s.
        parameters[key]["schema"]["enum"] = ["double", "total", "detector", "absent"]
    parameters["version"]["schema"]["enum"] = ["1", "2"]
    (tmp_path / "openapi.json").write_text(json.dumps(description))
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--seed", 1, "--max-examples", 10, "--phases", "fuzzing"]
    run(command, "run", "openapi.json", "--url", daemon.url, *options, cwd=tmp_path)
