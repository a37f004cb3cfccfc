"""Where models are found, and updating one by copying a file."""

import shutil
import signal
import threading

import pytest
from harness import DIGITS
from serving import at_once, first, folder_of, metric, save, settings, times, wait_for_factor

LOAD = "/v2/repository/models/m/load"


def versions(daemon):
    return {model["name"]: model.get("version") for model in daemon.get("/models").ok()["models"]}


@pytest.fixture
def tree(tmp_path):
    served = ["flat.json", "LOUD.JSON", "own/model.json", "many/2/model.json", "many/10/model.json"]
    passed_over = [".hidden.json", "own/extra.json", "own/3/model.json", "flat.json.part", "a/b/model.json"]
    for path in served + passed_over:
        save(tmp_path / path, times(2))
    return tmp_path


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["."], {"LOUD": "1", "flat": "1", "many": "10", "own": "1"}),
        (["flat.json", "own/"], {"flat": "1", "own": "1", "extra": "1"}),
        (["own/model.json", "many/."], {"own": "1", "many": "10"}),
        (["many/2", "own/3/.."], {"many": "2", "own": "1", "extra": "1"}),
        (["many/2/model.json", "absent"], {"many": "2", "absent": None}),
    ],
)
def test_layouts(serve, tree, given, expected):
    assert versions(serve(*(f"{tree}/{path}" for path in given))) == expected


def test_of_two_files_with_one_name_the_first_serves(serve, tmp_path):
    daemon = serve(save(tmp_path / "b/m.json", times(2)), save(tmp_path / "a/m.json", times(4)))
    assert first(daemon.infer([1])) == [2] and "a/m.json is passed over" in daemon.log


@pytest.mark.parametrize("watched", [".", "m.json"])
def test_every_way_of_replacing_a_file(serve, tmp_path, watched):
    model = save(tmp_path / "m.json", times(2))
    daemon = serve(tmp_path / watched)
    save(model, times(4))
    wait_for_factor(daemon, 4)
    save(tmp_path / ".m.json.Xa3f", times(8)).rename(model)
    wait_for_factor(daemon, 8)
    model.unlink()
    save(model, times(16))
    wait_for_factor(daemon, 16)
    assert versions(daemon) == {"m": "1"}


@pytest.mark.parametrize("watched", [".", "m.json"])
def test_kubernetes_swaps_a_link(serve, tmp_path, watched):
    def publish(factor):
        save(tmp_path / f"..v{factor}/m.json", times(factor))
        (tmp_path / "..data_tmp").symlink_to(f"..v{factor}")
        (tmp_path / "..data_tmp").rename(tmp_path / "..data")

    publish(2)
    (tmp_path / "m.json").symlink_to("..data/m.json")
    daemon = serve(tmp_path / watched)
    for factor in (4, 8):
        publish(factor)
        wait_for_factor(daemon, factor)


def test_the_whole_folder_is_swapped(serve, tmp_path):
    (tmp_path / "current").symlink_to(folder_of(tmp_path / "one", m=times(2)))
    daemon = serve(tmp_path / "current")
    (tmp_path / "next").symlink_to(folder_of(tmp_path / "two", m=times(4)))
    (tmp_path / "next").rename(tmp_path / "current")
    wait_for_factor(daemon, 4)


def test_a_half_copied_file_is_reported_once_and_loads_when_whole(serve, tmp_path):
    model = save(tmp_path / "m.json", times(2))
    daemon = serve(tmp_path)
    whole = save(tmp_path / ".next", times(4)).read_bytes()
    (tmp_path / ".half").write_bytes(whole[:60])
    (tmp_path / ".half").rename(model)
    daemon.wait_for_log("goes on serving")
    daemon.process.send_signal(signal.SIGHUP)
    save(tmp_path / "other.json", times(2))
    daemon.wait_for_log("serving model 'other'")
    assert daemon.log.count("error:") == 1 and first(daemon.infer([1], model="m")) == [2]
    assert "m.json" in daemon.get("/models/m").ok()["reason"]
    with model.open("ab") as file:
        file.write(whole[60:])
    wait_for_factor(daemon, 4)
    assert "reason" not in daemon.get("/models/m").ok()


def test_the_highest_version_that_loads_serves(serve, tmp_path):
    save(tmp_path / "m/1/model.json", times(2))
    save(tmp_path / "m/2/model.json", {})
    daemon = serve(tmp_path)
    assert versions(daemon) == {"m": "1"}
    save(tmp_path / "m/2/model.json", times(4))
    wait_for_factor(daemon, 4)
    save(tmp_path / "m/2/model.json", {})
    daemon.wait_for_log("goes on serving")
    assert versions(daemon) == {"m": "2"}
    shutil.rmtree(tmp_path / "m/2")
    wait_for_factor(daemon, 2)


def test_a_deleted_model_goes_and_may_come_back(serve, tmp_path):
    daemon = serve(folder_of(tmp_path, m=times(2)))
    (tmp_path / "m.json").unlink()
    daemon.wait_until(lambda: versions(daemon) == {})
    assert daemon.get("/readyz").status == 503
    save(tmp_path / "m/model.json", times(4))
    wait_for_factor(daemon, 4)


def test_new_labels_are_picked_up(serve, tmp_path):
    daemon = serve(shutil.copy(DIGITS / "model.tflite", tmp_path / "m.tflite"))
    (tmp_path / "m.labels.txt").write_text("\n".join("abcdefghij"))
    classes = daemon.wait_until(lambda: daemon.infer(DIGITS / "samples/7.png").ok().get("classes"))
    assert classes[0]["label"] == "h"


def test_without_watching_sighup_rescans(serve, tmp_path):
    daemon = serve(folder_of(tmp_path, m=times(2), same=times(2)), env=settings(watch="no"))
    save(tmp_path / "m.json", times(4))
    assert first(daemon.infer([1], model="m")) == [2]
    daemon.process.send_signal(signal.SIGHUP)
    wait_for_factor(daemon, 4)
    assert metric(daemon, 'ulna_model_loads_total{model="same",result="ok"}') == 1


def test_fifty_swaps_under_load_fail_no_request(serve, tmp_path):
    model = save(tmp_path / "m.json", times(1))
    daemon = serve(tmp_path)
    done = threading.Event()

    def swap():
        for power in range(1, 51):
            save(tmp_path / ".next", times(2.0 ** (power % 20))).rename(model)
            if power % 5:
                daemon.process.send_signal(signal.SIGHUP)
            wait_for_factor(daemon, 2 ** (power % 20))

    def work(client):
        factors = set()
        try:
            while client and not done.is_set():
                y, z = (output["data"] for output in daemon.infer([1]).ok()["outputs"])
                assert y == z
                factors.add(y[0])
            return factors if client else swap()
        finally:
            done.set()

    assert all(len(factors) > 1 for factors in at_once(4, work)[1:])
    assert metric(daemon, 'ulna_model_loads_total{model="m",result="ok"}') == 51


def test_loading_by_request_needs_the_setting(serve, tmp_path):
    daemon = serve(folder_of(tmp_path, m=times(2)))
    for action in ("load", "unload"):
        assert "model_control" in daemon.post(f"/v2/repository/models/m/{action}").error(403)


def test_loading_by_request_reaches_only_the_folders(serve, tmp_path):
    save(tmp_path / "outside.json", times(2))
    daemon = serve(folder_of(tmp_path / "models", m=times(2)), "--model-control")
    for name in ("outside", "..%2Foutside", ".."):
        daemon.post(f"/v2/repository/models/{name}/load").error(404)
    for parameter in ("config", "file:1/model.onnx"):
        assert parameter in daemon.post(LOAD, {"parameters": {parameter: "{}"}}).error(400)


def test_an_unloaded_model_stays_so_and_a_failed_load_keeps_the_old(serve, tmp_path):
    daemon = serve(folder_of(tmp_path, m=times(2)), "--model-control")
    daemon.post("/v2/repository/models/m/unload").ok()
    folder_of(tmp_path, m=times(4), other=times(2))
    daemon.wait_for_log("serving model 'other'")
    assert "unloaded" in daemon.infer([1], model="m").error(404)
    daemon.post(LOAD).ok()
    save(tmp_path / "m.json", {})
    assert "m.json" in daemon.post(LOAD).error(400)
    assert first(daemon.infer([1], model="m")) == [4]
