"""Files that are damaged, or no models at all. These need no LiteRT."""

import os
import pickle
import random

import pytest
from harness import DIGITS

MODEL = (DIGITS / "model.tflite").read_bytes()

OTHER_KINDS = {
    "empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
    "HTML": b"\n\n<!DOCTYPE html><title>404</title>",
    "zip archive": b"PK\3\4" + bytes(40),
    "Keras": b"\x89HDF\r\n\x1a\n" + bytes(40),
    "PyTorch checkpoint": pickle.dumps({"weight": [1.0]}, 2),
    "SavedModel": b"\x08\1\x12\x04\x0a\2\x22\0",
    "safetensors": (10).to_bytes(8, "little") + b'{"a": {}} ',
    "gzip": b"\x1f\x8b\x08" + bytes(20),
}


@pytest.mark.parametrize("ending", [".tflite", ".onnx", ".pb"])
@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_another_kind_of_file_is_named(ulna, tmp_path, kind, ending):
    path = tmp_path / f"model{ending}"
    path.write_bytes(OTHER_KINDS[kind])
    message = ulna.fails("run", path)
    assert str(path) in message
    assert kind in message.replace(str(path), "")
    assert "Ulna reads TFLite" in message


@pytest.mark.parametrize(("name", "cause"), [("x.bin", "unknown kind"), ("x.TFLITE", "not a TFLite model")])
def test_a_file_of_no_known_kind(ulna, tmp_path, name, cause):
    (tmp_path / name).write_text("Access denied")
    assert cause in ulna.fails("run", tmp_path / name)


@pytest.mark.parametrize("name", ["model", "model.onnx", "model.json"])
def test_the_contents_decide_over_the_name(ulna, tmp_path, name):
    (tmp_path / name).write_bytes(MODEL)
    assert ulna.json("bench", tmp_path / name, "--runs", 1, "--json")["runs"] == 1


def test_a_pipe_is_refused_without_waiting(ulna, tmp_path):
    os.mkfifo(tmp_path / "model.tflite")
    assert "not a regular file" in ulna.fails("run", tmp_path / "model.tflite")


def test_a_file_past_the_limit_is_refused_unread(ulna, tmp_path):
    with (tmp_path / "model.tflite").open("wb") as file:
        file.truncate(3 << 30)
    assert "past the limit" in ulna.fails("run", tmp_path / "model.tflite")


@pytest.mark.parametrize("size", [8, 100, len(MODEL) // 2, len(MODEL) - 200])
def test_a_model_that_is_cut_short_is_refused(ulna, tmp_path, size):
    (tmp_path / "model.tflite").write_bytes(MODEL[:size])
    assert "cut short" in ulna.fails("run", tmp_path / "model.tflite")


@pytest.mark.parametrize("seed", range(4))
def test_flipped_bytes_never_crash(ulna, tmp_path, seed):
    chance, statuses = random.Random(seed), set()
    for _ in range(25):
        data = bytearray(MODEL)
        for _ in range(chance.randint(1, 4)):
            data[chance.randrange(-8000, 600)] ^= 1 << chance.randrange(8)  # The weights lie between.
        (tmp_path / "model.tflite").write_bytes(data)
        statuses.add(ulna("bench", tmp_path / "model.tflite", "--runs", 1, status=None).returncode)
    assert statuses == {0, 1}
