"""Real exports find what their own toolkits do. The cases whose models lie in the corpus run here."""

import json

import numpy as np
import pytest

CASES = """blazeface_short_range end_to_end_two_classes movenet_lightning rt_detr_outputs ultraface_rfb320
yolo11n_new_metadata yolo11n_old_metadata yolo11n_pose yolo26n_end_to_end yolov5n yolov8n_obb yolov8n_onnx
yolov8n_seg yolox_nano yunet"""
STRONG = 0.6  # Weaker detections of 8-bit models come and go with rounding.


def overlap(a, b):
    def area(box):
        return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)

    shared = area([*map(max, a[:2], b[:2]), *map(min, a[2:], b[2:])])
    return shared / (area(a) + area(b) - shared)


def box_of(found):
    return [found[key] for key in ("x_min", "y_min", "x_max", "y_max")]


@pytest.mark.parametrize("name", CASES.split())
def test_the_best_detection_is_the_toolkits(ulna, corpus, monkeypatch, name):
    case = corpus / "tasks" / name
    task = json.loads((case / "task.json").read_text())
    source, request = task["files"][task["model"]], task["requests"][0]
    model = corpus / source["corpus"] if "corpus" in source else case / task["model"]
    picture = (case if request["input"] in task["files"] else corpus / "tasks/media") / request["input"]
    sets = [f"--set={key}={value}" for key, value in task["settings"].get(task["model"], {}).items()]
    monkeypatch.chdir(case)
    found = ulna.json("run", model, "--input", picture, "--min-score=0.25", *sets)["detections"]
    wanted = request["expect"]["detections"]
    want = max(wanted, key=lambda one: one["score"])
    got = max(found, key=lambda one: overlap(box_of(one), want["box"]))
    near = 0.1 * np.hypot(*np.subtract(want["box"][2:], want["box"][:2]))
    assert overlap(box_of(got), want["box"]) > 0.7 and got["score"] == pytest.approx(want["score"], abs=0.15)
    assert got["label"] == want.get("label", got["label"])
    assert got.get("area", 0) == pytest.approx(want.get("area", 0), rel=0.2)
    for point, (x, y, score) in zip(got.get("keypoints", []), want.get("keypoints", []), strict=True):
        assert score < STRONG or np.hypot(point["x"] - x, point["y"] - y) < near
    for corner in want.get("polygon", []):
        assert np.linalg.norm(np.subtract(got["polygon"], corner), axis=1).min() < near
    for one in found:
        assert one["score"] < STRONG or any(overlap(box_of(one), other["box"]) > 0.5 for other in wanted)
