"""A model's own settings, in NAME.conf beside it."""

import json
import os
import signal

import pytest
from live import (
    NONE,
    ONE,
    PICTURE,
    TWO,
    entry,
    found,
    loads,
    meanwhile,
    replace,
    wait_for_reason,
    wait_to_find,
)
from serving import DETECTOR, metric, save, wait_for_metric

OUTDATED = 'ulna_model_outdated{model="m"}'


@pytest.fixture
def detect(ulna, tmp_path):
    (tmp_path / "picture.png").write_bytes(PICTURE)
    return lambda *args, **options: ulna.json("run", *args, "--input", tmp_path / "picture.png", **options)[
        "detections"
    ]


@pytest.mark.parametrize(
    ("model", "file"),
    [
        ("m.json", "m.conf"),
        ("m.v2.json", "m.v2.conf"),
        ("m/model.json", "m/model.conf"),
        ("m/3/model.json", "m/3/model.conf"),
        ("m/3/model.json", "m/model.conf"),
    ],
)
def test_where_the_file_lies(serve, detect, tmp_path, model, file):
    save(tmp_path / model, DETECTOR)
    (tmp_path / file).write_text(TWO + "labels = names.txt\n")
    (tmp_path / file).with_name("names.txt").write_text("cat\ndog\n")
    assert [one["label"] for one in detect(tmp_path / model)] == ["dog", "cat"]
    daemon = serve(tmp_path)
    assert [one["label"] for one in daemon.infer(PICTURE).ok()["detections"]] == ["dog", "cat"]
    assert "passed over" not in daemon.log


def test_a_version_finds_the_shared_file_through_a_link_and_from_inside(detect, tmp_path, monkeypatch):
    save(tmp_path / "store/x/model.json", DETECTOR)
    save(tmp_path / "m/3/model.json", DETECTOR)
    (tmp_path / "m/4").symlink_to("../store/x")
    (tmp_path / "m/model.conf").write_text(NONE)
    assert detect(tmp_path / "m/4/model.json") == []
    monkeypatch.chdir(tmp_path / "m/3")
    assert detect("model.json") == []


def test_each_key_comes_from_the_first_place_that_gives_it(detect, tmp_path):
    model = save(tmp_path / "m/3/model.json", DETECTOR)
    main = tmp_path / "ulna.conf"
    (tmp_path / "m/names.txt").write_text("cat\ndog\n")
    (tmp_path / "m/model.conf").write_text(NONE + "labels = names.txt")
    (tmp_path / "m/3/model.conf").write_text(ONE + "labels =")
    assert [one["label"] for one in detect(model)] == ["dog"]
    main.write_text("[model m]\n" + TWO)
    assert [one["label"] for one in detect(model, "--config", main)] == ["dog", "cat"]
    assert detect(model, "--config", main, "--set", "min_score=0.9") == []


def test_the_backend_beats_the_servers_but_not_a_commands_flag(ulna, tmp_path):
    model = save(tmp_path / "m.json", DETECTOR)
    (tmp_path / "m.conf").write_text("backend = absent")
    assert "'absent'" in ulna.fails("inspect", model, env={"ULNA_BACKEND": "cpu"}, status=2)
    ulna("inspect", model, "--backend", "cpu")


@pytest.mark.parametrize("text", ["[model m]\n" + TWO, '\ufeff [Model "m"] # pasted\r\nMin-Score: 0.1\r\n'])
def test_its_own_heading_is_accepted(detect, tmp_path, text):
    (tmp_path / "m.conf").write_text(text)
    assert len(detect(save(tmp_path / "m.json", DETECTOR))) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n[model other]", "m.conf, line 2: expected no heading, or [model m]"),
        ("[server]", "m.conf, line 1: expected no heading"),
        (ONE + "workers = 2", "m.conf, line 2: unknown setting 'workers'"),
        (ONE + TWO, "m.conf, line 2: min_score has another value on line 1"),
        ("min_score = 0,5", "m.conf, line 1: min_score is '0,5'"),
        ("min_score 0.5", "m.conf, line 1: expected KEY = VALUE"),
    ],
)
def test_mistakes_are_named_with_their_line(ulna, tmp_path, text, cause):
    model = save(tmp_path / "m.json", DETECTOR)
    (tmp_path / "m.conf").write_text(text)
    for command in (["run"], ["bench"], ["inspect"], ["compare"], ["serve", "--check"]):
        assert cause in ulna.fails(*command, model)


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("nowhere")], ids=["pipe", "link"])
def test_a_file_that_cannot_be_read_is_not_taken_for_none(ulna, tmp_path, make):
    make(tmp_path / "m.conf")
    assert "cannot read the settings" in ulna.fails("inspect", save(tmp_path / "m.json", DETECTOR))


@pytest.mark.parametrize(
    ("model", "file", "given"),
    [("m.json", "m.conf", "."), ("m.json", "m.conf", "m.json"), ("m/3/model.json", "m/model.conf", "m/3")],
)
def test_creating_saving_and_deleting_it_lose_no_request(serve, tmp_path, model, file, given):
    save(tmp_path / model, DETECTOR)
    daemon = serve(tmp_path / given)
    by_default = found(daemon)
    with meanwhile(lambda: found(daemon)):
        for text, count in ((NONE, 0), (ONE, 1), (TWO, 2), (NONE, 0)):
            (tmp_path / file).write_text(text)
            wait_to_find(daemon, count)
        (tmp_path / file).unlink()
        wait_to_find(daemon, by_default)


def test_a_bad_file_leaves_the_serving_copy(serve, tmp_path):
    save(tmp_path / "m/3/model.json", DETECTOR)
    file = replace(tmp_path / "m/model.conf", NONE)
    daemon = serve(tmp_path)
    replace(file, TWO + "iou = much")
    assert wait_for_reason(daemon, "iou").startswith("model.conf, line 2: iou is 'much'")
    assert found(daemon) == 0 and metric(daemon, OUTDATED) == 1
    replace(file, TWO)
    wait_to_find(daemon, 2)
    assert metric(daemon, OUTDATED) == 0 and daemon.log.count("line 2: iou") == 1


def test_half_a_file_takes_no_effect_even_on_a_reload(serve, tmp_path):
    save(tmp_path / "m.json", DETECTOR)
    file = replace(tmp_path / "m.conf", NONE)
    daemon = serve(tmp_path, "--model-control")
    with meanwhile(lambda: found(daemon)) as counts, file.open("w", buffering=1) as writer:
        writer.write(TWO)
        wait_for_reason(daemon, "m.conf, which is still being written")
        daemon.process.send_signal(signal.SIGHUP)
        assert "still being written" in daemon.post("/v2/repository/models/m/load").error(400)
        writer.write("max_detections = 1\n")
        assert counts == {0}
    wait_to_find(daemon, 1)


def test_a_file_that_is_deleted_before_it_is_written_is_waited_for(serve, tmp_path):
    save(tmp_path / "m.json", DETECTOR)
    file = replace(tmp_path / "m.conf", NONE)
    daemon = serve(tmp_path)
    file.unlink()
    (tmp_path / "marker.conf").touch()
    daemon.wait_for_log("marker.conf is passed over")
    replace(file, TWO)
    wait_to_find(daemon, 2)
    assert loads(daemon) == 2


def test_a_change_to_the_labels_that_it_names_is_seen(serve, tmp_path):
    save(tmp_path / "models/m.json", DETECTOR)
    labels = replace(tmp_path / "names.txt", "cat\ndog\n")
    replace(tmp_path / "models/m.conf", ONE + "labels = ../names.txt")
    daemon = serve(tmp_path / "models")
    replace(labels, "cow\nhen\n")
    daemon.wait_until(lambda: daemon.infer(PICTURE).ok()["detections"][0]["label"] == "hen")


@pytest.mark.parametrize(
    ("model", "description"),
    [("m.json", "config.json"), ("m.json", "preprocessor_config.json"), ("onnx/m.json", "config.json")],
)
def test_a_description_that_came_with_the_model_reloads_it(serve, tmp_path, model, description):
    daemon = serve(save(tmp_path / model, DETECTOR))
    replace(tmp_path / description, json.dumps({"about": "m"}))
    daemon.wait_until(lambda: loads(daemon) == 2, seconds=60)


def test_stray_files_get_one_line_each_and_the_main_file_none(serve, tmp_path):
    save(tmp_path / "ulna.json", DETECTOR)
    save(tmp_path / "m/model.json", DETECTOR)
    main = replace(tmp_path / "ulna.conf", "[server]\nmodels = .\n[model ulna]\n" + TWO)
    strays = {
        "m.conf": ONE,
        "m/m.conf": ONE,
        "nginx.conf": "http {\n}",
        "old.conf": "[model x]\nchain = m, m",
    }
    for name, text in strays.items():
        replace(tmp_path / name, text)
    daemon = serve("--config", main)
    replace(tmp_path / "m/model.conf", "iou = 2")
    wait_for_metric(daemon, OUTDATED, 1)
    assert [model["name"] for model in daemon.get("/models").ok()["models"]] == ["m", "ulna"]
    assert [daemon.log.count(f"{tmp_path}/./{name} is passed over") for name in strays] == [1] * len(strays)
    assert daemon.log.count("passed over") == len(strays)
    assert found(daemon, "ulna") == 2 and not entry(daemon, "ulna").get("reason")


def test_the_main_file_given_as_a_model_is_refused(ulna, tmp_path):
    assert "--config" in ulna.fails("serve", replace(tmp_path / "ulna.conf", "[server]"), "--listen", "0")
