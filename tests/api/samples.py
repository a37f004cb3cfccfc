"""Small models and request bodies for the tests of requests and pictures."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

Graph = dict[str, Any]


def tensor(name: str, datatype: str, shape: Sequence[int], **more: object) -> dict[str, object]:
    return {"name": name, "datatype": datatype, "shape": list(shape), **more}


def echo(*inputs: Mapping[str, object]) -> Graph:
    """A model that gives each input back, as NAME_out."""
    layers = [{"type": "identity", "inputs": [x["name"]], "outputs": [f"{x['name']}_out"]} for x in inputs]
    return {"inputs": inputs, "layers": layers, "outputs": [f"{x['name']}_out" for x in inputs]}


def always(picture_shape: Sequence[int], **outputs: object) -> Graph:
    """A model that takes a picture and gives these FP32 outputs, whatever it shows."""
    arrays = {name: np.asarray(values, np.float32) for name, values in outputs.items()}
    return {
        "inputs": [tensor("picture", "UINT8", picture_shape)],
        "constants": [tensor(f"{name}_", "FP32", a.shape, data=a) for name, a in arrays.items()],
        "layers": [{"type": "identity", "inputs": [f"{name}_"], "outputs": [name]} for name in arrays],
        "outputs": list(arrays),
    }


def values(output: Mapping[str, Any]) -> np.ndarray:
    return np.reshape(output["data"], output["shape"])


def npy(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def noise(width: int, height: int) -> np.ndarray:
    return np.random.default_rng(width + height).integers(0, 256, (height, width, 3), np.uint8)


def saved(picture: Image.Image | np.ndarray, kind: str = "PNG", **options: Any) -> bytes:
    file = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(file, kind, **options)
    return file.getvalue()


def oriented(tag: int) -> Image.Exif:
    exif = Image.Exif()
    exif[0x0112] = tag
    return exif


def form(**fields: str | bytes) -> bytes:
    """A multipart body, in which bytes are files."""
    parts = []
    for name, content in fields.items():
        file = f'; filename="{name}"' if isinstance(content, bytes) else ""
        head = f'--edge\r\nContent-Disposition: form-data; name="{name}"{file}\r\n\r\n'.encode()
        parts.append(head + (content if isinstance(content, bytes) else content.encode()) + b"\r\n")
    return b"".join(parts) + b"--edge--\r\n"
