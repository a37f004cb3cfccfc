"""A model is all of its files: it is swapped when they are whole, and one bad file harms no other model."""

import shutil
import signal

import pytest
from harness import DIGITS
from samples import tensor
from serving import (
    DETECTOR,
    SPIN,
    first,
    folder_of,
    half_written,
    layer,
    metric,
    onnx_scaling,
    save,
    settings,
    times,
    wait_for_factor,
    weights_of,
)

OUTDATED = 'ulna_model_outdated{model="m"}'
SEVEN = DIGITS / "samples/7.png"
ENDLESS = {**SPIN, "layers": [layer("add", "x", 1e30, to="huge"), *SPIN["layers"]]}
ENDLESS["layers"][2] = {**ENDLESS["layers"][2], "inputs": ["huge", "ballast"]}


def wait_for_reason(daemon, text):
    daemon.wait_until(lambda: text in daemon.get("/models/m").ok().get("reason", ""), text, seconds=20)


@pytest.mark.parametrize("weights", ["m.onnx.data", "weights.bin", "data/weights.bin"])
@pytest.mark.parametrize("graph_first", [True, False])
def test_a_graph_and_its_weights_are_swapped_together(serve, tmp_path, weights, graph_first):
    (tmp_path / weights).parent.mkdir(exist_ok=True)
    (tmp_path / "m.onnx").write_bytes(onnx_scaling(weights))
    (tmp_path / weights).write_bytes(weights_of(2))
    daemon = serve(tmp_path / "m.onnx")
    copies = [(weights, weights_of(8)), ("m.onnx", onnx_scaling(weights, "Div"))]
    (early, early_bytes), (late, late_bytes) = reversed(copies) if graph_first else copies
    (tmp_path / early).write_bytes(early_bytes)
    wait_for_reason(daemon, f"waiting for {late}")
    assert first(daemon.infer([1])) == [2] and metric(daemon, OUTDATED) == 1
    (tmp_path / late).write_bytes(late_bytes)
    wait_for_factor(daemon, 0.125)
    assert metric(daemon, OUTDATED) == 0
    assert metric(daemon, 'ulna_model_loads_total{model="m",result="ok"}') == 2


def test_a_reload_takes_the_files_as_they_are(serve, tmp_path):
    (tmp_path / "m.onnx").write_bytes(onnx_scaling("weights.bin"))
    (tmp_path / "weights.bin").write_bytes(weights_of(2))
    daemon = serve(tmp_path)
    (tmp_path / "m.onnx").chmod(0o600)  # Which is not a new graph.
    (tmp_path / "weights.bin").write_bytes(weights_of(4))
    wait_for_reason(daemon, "waiting for m.onnx")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for_factor(daemon, 4)


def test_weights_that_come_late_complete_a_new_model(serve, tmp_path):
    daemon = serve(folder_of(tmp_path, other=times(2)))
    (tmp_path / "m.onnx").write_bytes(onnx_scaling("data/w"))
    daemon.wait_for_log("cannot load model 'm'")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w").write_bytes(weights_of(4))
    wait_for_factor(daemon, 4)


@pytest.mark.parametrize("weights", [None, "weights.bin"])
def test_a_preallocated_file_waits_for_its_writer(serve, tmp_path, weights):
    with half_written(tmp_path / "m.onnx", factor=2):
        pass
    daemon = serve(tmp_path)
    with half_written(tmp_path / "m.onnx", factor=4, weights=weights):
        wait_for_reason(daemon, f"waiting for {weights or 'm.onnx'}, which is still being written")
        assert first(daemon.infer([1])) == [2]
    wait_for_factor(daemon, 4)


def test_a_file_named_model_drops_no_other(serve, tmp_path):
    folder = folder_of(tmp_path / "models", m=times(2))
    save(folder / "nested/1/model.json", times(2))
    running = serve(folder)
    (folder / "model.onnx").write_bytes(onnx_scaling(weights_of(4)))
    (folder / "config.json").write_text('{"model_type": "resnet"}')
    running.wait_for_log("serving model 'models'")
    for daemon in (running, serve(folder)):
        assert [model["name"] for model in daemon.get("/models").ok()["models"]] == ["m", "models", "nested"]


def test_json_of_another_kind_is_no_model(serve, tmp_path):
    (tmp_path / "m.metadata.json").write_text('["cat", "dog"]\n')
    daemon = serve(folder_of(tmp_path, m=times(2)))
    assert first(daemon.infer([1])) == [2] and "m.metadata.json is passed over" in daemon.log


def test_a_request_that_names_no_model_never_goes_to_the_one_left(serve, tmp_path):
    (tmp_path / "broken.onnx").write_text("not a model")
    daemon = serve(folder_of(tmp_path, detector=DETECTOR))
    assert "'broken', which is not serving" in daemon.infer(SEVEN).error(400)
    assert "'broken', which is not serving" in daemon.post("/v1/vision/detection", SEVEN).error(400)
    daemon.infer(SEVEN, model="detector").ok()


def test_unreadable_shared_labels_stop_no_model(serve, tmp_path):
    shutil.copy(DIGITS / "model.tflite", tmp_path / "m.tflite")
    (tmp_path / "labels.txt").write_text("\n".join("abcdefghij"))
    running = serve(folder_of(tmp_path, other=times(2)))
    (tmp_path / "labels.txt").write_bytes("\n".join("àbcdefghij").encode("latin-1"))
    wait_for_reason(running, "labels.txt")
    assert running.infer(SEVEN, model="m").ok()["classes"][0]["label"] == "h"

    restarted = serve(tmp_path)
    assert first(restarted.infer([1], model="other")) == [2]
    assert "UTF-8" in restarted.get("/models/m").ok()["reason"]
    assert metric(running, OUTDATED) == metric(restarted, OUTDATED) == 1
    (tmp_path / "labels.txt").write_text("\n".join("klmnopqrst"))
    restarted.wait_until(lambda: metric(restarted, OUTDATED) == 0)
    assert restarted.infer(SEVEN, model="m").ok()["classes"][0]["label"] == "r"


@pytest.mark.parametrize("depth", [1, 4])
def test_clients_see_no_paths(serve, tmp_path, depth):
    folder = tmp_path.joinpath(*["private" * 12] * depth)
    folder_of(folder, good=times(2), broken={}, m=times(2))
    (tmp_path / "ulna.conf").write_text(f"[model m]\nlabels = {tmp_path}/private/names.txt\n")
    daemon = serve(folder, "--model-control", "--config", tmp_path / "ulna.conf")
    replies = [daemon.get("/models"), daemon.post("/v2/repository/index")]
    for name in ("broken", "m"):
        replies += [daemon.infer([1], model=name), daemon.post(f"/v2/repository/models/{name}/load")]
    for reply in replies:
        assert "private" not in reply.text and tmp_path.name not in reply.text
    assert "names.txt" in replies[-1].text and f"{tmp_path}/private/names.txt" in daemon.log


@pytest.mark.parametrize("how", ["link", "rename", "remove"])
def test_the_watch_outlives_a_folder_above(serve, tmp_path, how):
    app = tmp_path / "app"

    def publish(factor):
        release = tmp_path / f"release{factor}"
        folder_of(release / "share/models", m=times(factor))
        if how == "link":
            (tmp_path / "next").symlink_to(release.name)
            (tmp_path / "next").rename(app)
            return
        if app.exists():
            app.rename(tmp_path / f"old{factor}") if how == "rename" else shutil.rmtree(app)
        release.rename(app)

    publish(2)
    daemon = serve(app / "share/models")
    publish(4)
    wait_for_factor(daemon, 4)
    save(app / "share/models/m.json", times(8))
    wait_for_factor(daemon, 8)


def test_an_endless_warm_up_runs_out_of_time(serve, tmp_path):
    daemon = serve(folder_of(tmp_path, endless=ENDLESS, m=times(2)), env=settings(load_timeout="1 s"))
    assert "load_timeout of 1 s" in daemon.infer([1], model="endless").error(404)
    assert first(daemon.infer([1], model="m")) == [2]


# One layer that takes minutes, and cannot be interrupted.
SLOW_LAYER = {
    "inputs": [tensor("x", "FP32", [1])],
    "layers": [
        layer("broadcast", "x", [4096, 4096], to="square"),
        layer("batch_matmul", "square", "square", to="y"),
    ],
    "outputs": ["y"],
}


@pytest.mark.parametrize("graph", [ENDLESS, SLOW_LAYER], ids=["loop", "layer"])
def test_a_load_does_not_hold_up_the_stop(serve, tmp_path, graph):
    daemon = serve(folder_of(tmp_path, m=times(2)), "--backend", "reference")
    save(tmp_path / "slow.json", graph)
    daemon.wait_until(lambda: daemon.get("/models/slow").status == 200)
    daemon.process.send_signal(signal.SIGTERM)
    assert daemon.process.wait(20) == 0
