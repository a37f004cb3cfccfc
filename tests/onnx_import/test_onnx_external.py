"""Weights in files beside the model, and nowhere else."""

import os

import numpy as np
import pytest
from onnx_models import TensorProto, assert_close, floats, model, node, onnx

X, WEIGHTS = floats(2, 3), floats(2, 3, seed=1)


def write_model(path, **entries):
    proto = model([node("Add", "x,w")], {"x": X}, {"w": WEIGHTS})
    tensor = proto.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    path.write_bytes(proto.SerializeToString())
    return path


@pytest.fixture
def folder(tmp_path):
    """The model's folder. Good weights lie in it, below it, and in two places that are out of bounds."""
    for name in ["model/w.bin", "model/below/w.bin", "model-old/w.bin", "w.bin"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(WEIGHTS.tobytes())
    inside = tmp_path / "model"
    (inside / "near").symlink_to("below/w.bin")
    (inside / "far").symlink_to("../w.bin")
    (inside / "sibling").symlink_to("../model-old")
    os.mkfifo(inside / "pipe")
    return inside


def test_as_the_onnx_package_saves_it(ulna, tmp_path):
    proto = model([node("Add", "x,v", "a"), node("Mul", "a,w")], {"x": X}, {"v": X, "w": WEIGHTS})
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    assert_close(ulna.run(tmp_path / "m.onnx", [X]), [2 * X * WEIGHTS])


@pytest.mark.parametrize("location", ["w.bin", "./w.bin", "below/w.bin", "near"])
def test_within_the_folder(ulna, folder, location):
    assert_close(ulna.run(write_model(folder / "m.onnx", location=location), [X]), [X + WEIGHTS])


def test_a_model_named_without_a_folder(ulna, folder):
    write_model(folder / "m.onnx", location="w.bin")
    ulna("run", "m.onnx", *ulna.input_flags([X]), "--output-dir", "out", cwd=folder)
    assert_close([np.load(folder / "out/0.npy")], [X + WEIGHTS])


def test_model_and_data_linked_into_one_store(ulna, folder, tmp_path):
    """The layout of Hugging Face's cache."""
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    (snapshot / "m.onnx").symlink_to(write_model(folder / "blob", location="m.data"))
    (snapshot / "m.data").symlink_to(folder / "w.bin")
    assert_close(ulna.run(snapshot / "m.onnx", [X]), [X + WEIGHTS])


@pytest.mark.parametrize(
    "location", ["../w.bin", "below/../../w.bin", "{parent}/w.bin", "far", "sibling/w.bin"]
)
def test_outside_the_folder(ulna, folder, location):
    path = write_model(folder / "m.onnx", location=location.format(parent=folder.parent))
    assert "outside the model's folder" in ulna.refusal(path, [X])


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "absent.bin"}, "'absent.bin': No such file"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "below"}, "not a regular file"),
        ({"location": "w.bin", "offset": 4}, "has 24 bytes, too few for 24 at offset 4"),
        ({"location": "w.bin", "offset": 2**64 + 1}, "too few"),
        ({"location": "w.bin", "offset": -1}, "offset is '-1', expected a number"),
        ({"location": "w.bin", "length": 20}, "length is 20, expected 24"),
    ],
)
def test_faults(ulna, folder, entries, cause):
    assert cause in ulna.refusal(write_model(folder / "m.onnx", **entries), [X])
