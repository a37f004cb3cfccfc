"""A request's own choice of classes and overlap, and what becomes of options that Ulna does not know."""

import base64

import pytest
from samples import form
from vision import PHOTO, boxes, head, ultralytics

IMAGE = base64.b64encode(PHOTO).decode()


@pytest.fixture(scope="module")
def daemon(serve_for_module, tmp_path_factory):
    rows = head([32, 32, 20, 10, 0.875, 0], [34, 32, 20, 10, 0.75, 0], [10, 32, 8, 8, 0, 0.5])
    path = tmp_path_factory.mktemp("options") / "m.onnx"
    path.write_bytes(
        ultralytics("detect", {"out": rows.transpose(0, 2, 1)}, names={0: "cat, wild", 1: "dog"})
    )
    return serve_for_module(path)


def labels(reply):
    return [box[0] for box in boxes(reply.ok())]


def test_iou_sets_what_is_suppressed(daemon):
    assert labels(daemon.infer(PHOTO)) == ["cat, wild", "dog"]
    assert labels(daemon.infer(PHOTO, iou=0.9)) == ["cat, wild", "cat, wild", "dog"]


def test_classes_are_chosen_before_top_counts(daemon):
    for classes in ("dog", "1", " Dog "):
        assert labels(daemon.infer(PHOTO, classes=classes, top=1)) == ["dog"]
    assert labels(daemon.infer(PHOTO, classes='"cat, wild"')) == ["cat, wild"]
    assert labels(daemon.infer({"image": IMAGE, "classes": ["cat, wild", 1]})) == ["cat, wild", "dog"]
    assert labels(daemon.post("/infer?classes=0&classes=1", PHOTO)) == ["cat, wild", "dog"]
    assert "classes has 'bird'" in daemon.infer(PHOTO, classes="dog,bird").error(400)


def test_a_setting_may_be_a_list_in_json(daemon):
    answer = daemon.infer({"image": IMAGE, "mean": [1, 2, 3.5], "preview": True}).ok()
    assert answer["preview"]["preprocessing"]["mean"] == {"value": [1, 2, 3.5], "from": "request"}
    assert "resize is 'squash'" in daemon.infer(PHOTO, resize="squash").error(400)


MISSES = {
    "minscore": "min_score",
    "min-score": "min_score",
    "minScore": "min_score",
    "min_socre": "min_score",
    "conf": "min_score",
    "top_k": "top",
    "max_det": "top",
    "clases": "classes",
    "modell": "model",
    "iou_threshold": "iou",
}


@pytest.mark.parametrize("key", MISSES)
def test_a_near_miss_is_refused_with_the_right_name(daemon, key):
    replies = (
        daemon.infer(PHOTO, **{key: 1}),
        daemon.infer({"image": IMAGE, key: 1}),
        daemon.infer({"image": IMAGE, "parameters": {key: 1}}),
        daemon.infer(form(image=PHOTO, **{key: "1"})),
    )
    assert {reply.error(400) for reply in replies} == {f"unknown option '{key}', expected {MISSES[key]}"}


def test_other_unknown_options_are_warned_of(daemon):
    assert "warnings" not in daemon.infer({"image": IMAGE, "parameters": {"top": 1}}, id=3).ok()
    assert daemon.infer({"image": IMAGE, "mode": {}}, camera="door", decoder="ssd").ok()["warnings"] == [
        "unknown option 'mode'",
        "unknown option 'camera'",
        "unknown option 'decoder'; it belongs in the model's settings",
    ]


def test_other_protocols_pass_over_them(daemon):
    assert (
        "warnings" not in daemon.post("/v2/models/m/infer", {"image": IMAGE, "parameters": {"conf": 1}}).ok()
    )
    assert daemon.post("/v1/vision/detection", form(image=PHOTO, conf="1")).ok()["count"] == 2
