"""Models with fixed outputs in each family's form, and a way to run them on a picture."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from harness import Ulna
from harness.protobuf import field
from samples import noise, saved

# Letterboxed into 64 x 64, it fills the rows from 16 to 48 at half its size.
PHOTO = saved(noise(128, 64))
CELLS = 8 * 8 + 4 * 4 + 2 * 2


def onnx_always(shape: Sequence[int], properties: Mapping[str, object], **outputs: object) -> bytes:
    """An ONNX model with a float input and metadata, which gives these outputs whatever it is shown."""
    axes = b"".join(field(1, field(1, n) if n > 0 else field(2, "free")) for n in shape)
    graph = field(11, field(1, "images") + field(2, field(1, field(1, 1) + field(2, axes))))
    for name, values in outputs.items():
        array = np.asarray(values, np.float32)
        dims = b"".join(field(1, n) for n in array.shape)
        graph += field(5, dims + field(2, 1) + field(8, f"{name}_") + field(9, array.tobytes()))
        graph += field(1, field(1, f"{name}_") + field(2, name) + field(4, "Identity"))
        graph += field(12, field(1, name))
    entries = b"".join(field(14, field(1, key) + field(2, str(value))) for key, value in properties.items())
    return field(1, 8) + field(8, field(2, 18)) + field(7, graph) + entries


def ultralytics(task: str, outputs: Mapping[str, object], **more: object) -> bytes:
    properties = {"task": task, "names": {0: "cat", 1: "dog"}, "imgsz": [64, 64], "stride": 32, **more}
    return onnx_always([1, 3, 64, 64], properties, **outputs)


def head(*rows: Sequence[float], count: int = CELLS) -> np.ndarray:
    """[1, count, fields], whose last rows are these."""
    table = np.zeros((1, count, len(rows[0])))
    table[0, -len(rows) :] = rows
    return table


def arguments(ulna: Ulna, model: bytes | dict[str, Any], picture: bytes, **settings: object) -> list[object]:
    path = ulna.model_file({} if isinstance(model, bytes) else model)
    if isinstance(model, bytes):
        path = path.rename(path.with_suffix(".onnx"))
        path.write_bytes(model)
    if "labels" in settings:
        path.with_name("labels.txt").write_text(str(settings.pop("labels")))
    path.with_name("picture").write_bytes(picture)
    path.with_suffix(".conf").write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
    return ["run", path, "--input", path.with_name("picture")]


def run(ulna: Ulna, model: bytes | dict[str, Any], picture: bytes = PHOTO, **settings: object) -> Any:
    return ulna.json(*arguments(ulna, model, picture, **settings))


def refusal(ulna: Ulna, model: bytes | dict[str, Any], **settings: object) -> str:
    return ulna.fails(*arguments(ulna, model, PHOTO, **settings))


def boxes(answer: Any) -> list[tuple[object, ...]]:
    return [
        (one["label"], round(one["score"], 3), one["x_min"], one["y_min"], one["x_max"], one["y_max"])
        for one in answer["detections"]
    ]


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value))
