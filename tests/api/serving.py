"""Models and clients for the tests of the daemon."""

import json
import re
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPResponse
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from harness import Daemon, Reply
from harness.daemon import encode
from harness.protobuf import field
from samples import Graph, always, tensor

T = TypeVar("T")


def layer(kind: str, *inputs: object, to: str, **parameters: object) -> dict[str, object]:
    return {"type": kind, "inputs": list(inputs), "outputs": [to], **parameters}


def times(factor: float) -> Graph:
    """y and z are both x * factor, by separate constants."""
    return {
        "inputs": [tensor("x", "FP32", [-1])],
        "layers": [layer("mul", "x", factor, to="y"), layer("div", "x", 1 / factor, to="z")],
        "outputs": ["y", "z"],
    }


def total(start: float = 0) -> Graph:
    """Within a sequence, y is twice the last y plus x, so the order of requests shows."""
    return {
        "inputs": [tensor("x", "FP32", [1])],
        "state": [tensor("last", "FP32", [1], next="y", data=[start])],
        "layers": [layer("mul", "last", 2, to="twice"), layer("add", "twice", "x", to="y")],
        "outputs": ["y"],
    }


# Counts x down to 0. With FOREVER it runs until it is stopped: a product in each turn keeps the engine's
# limit on turns minutes away.
SPIN = {
    "inputs": [tensor("x", "FP32", [1])],
    "layers": [
        layer("broadcast", {"data": 0}, [256, 256], to="ballast"),
        {
            "type": "while",
            "inputs": ["x", "ballast"],
            "outputs": ["y", "unused"],
            "condition": {
                "inputs": ["v", "b"],
                "layers": [layer("greater", "v", 0, to="go")],
                "outputs": ["go"],
            },
            "body": {
                "inputs": ["v", "b"],
                "layers": [layer("sub", "v", 1, to="less"), layer("batch_matmul", "b", "b", to="square")],
                "outputs": ["less", "square"],
            },
        },
    ],
    "outputs": ["y"],
}
FOREVER = ["Infinity"]

# Finds class 1 in the middle of any picture, and less surely class 0 in its top left quarter.
DETECTOR = always(
    [1, 8, 8, 3],
    boxes=[[[0.25, 0.25, 0.75, 0.75], [0, 0, 0.5, 0.5]]],
    classes=[[1, 0]],
    scores=[[0.875, 0.25]],
    count=[2],
)


def save(path: Path, graph: Graph) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"ulna_graph": 1, **graph}, default=lambda a: np.ravel(a).tolist()))
    return path


def folder_of(folder: Path, **graphs: Graph) -> Path:
    for name, graph in graphs.items():
        save(folder / f"{name}.json", graph)
    return folder


WEIGHT_COUNT = 8192


def weights_of(factor: float) -> bytes:
    return np.full(WEIGHT_COUNT, factor, np.float32).tobytes()


def onnx_scaling(weights: bytes | str, operator: str = "Mul", length: int = WEIGHT_COUNT) -> bytes:
    """y is the least of x times each weight. Those are in the named file, or end the model's own."""

    def node(kind: str, *inputs: str, to: str) -> bytes:
        return field(1, b"".join(field(1, name) for name in inputs) + field(2, to) + field(4, kind))

    data = (
        field(9, weights)
        if isinstance(weights, bytes)
        else field(13, field(1, "location") + field(2, weights)) + field(14, 1)
    )
    x = field(1, "x") + field(2, field(1, field(1, 1) + field(2, field(1, field(1, 1)))))
    graph = node(operator, "x", "w", to="all") + node("ReduceMin", "all", to="y")
    graph += field(11, x) + field(12, field(1, "y"))
    graph += field(5, field(1, length) + field(2, 1) + field(8, "w") + data)
    return field(1, 8) + field(8, field(2, 18)) + field(7, graph)


@contextmanager
def half_written(model: Path, factor: float, weights: str | None = None) -> Iterator[None]:
    """Writes an `onnx_scaling` as a download does. Within the block, half of its weights are still 0."""
    content = weights_of(factor) if weights else onnx_scaling(weights_of(factor))
    with (model.parent / (weights or model.name)).open("wb", buffering=0) as file:
        file.truncate(len(content))
        file.write(content[: len(content) // 2])
        if weights:
            model.write_bytes(onnx_scaling(weights))
        yield
        file.write(content[len(content) // 2 :])


def wait_for_factor(daemon: Daemon, factor: float) -> None:
    def has_it() -> bool:
        reply = daemon.infer([1], model="m")
        return reply.status == 200 and first(reply) == [factor]

    daemon.wait_until(has_it, f"the model that multiplies by {factor}", seconds=60)


def settings(**keys: object) -> dict[str, str]:
    """As the environment gives them."""
    return {f"ULNA_{key.upper()}": str(value) for key, value in keys.items()}


def first(reply: Reply) -> Any:
    """The data of the first output."""
    return reply.ok()["outputs"][0]["data"]


def head(path: str, length: int, *headers: str) -> bytes:
    return "\r\n".join(
        [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {length}", *headers, "", ""]
    ).encode()


def send(daemon: Daemon, path: str, body: Any) -> socket.socket:
    """Sends a request without waiting for its reply."""
    content = encode(body) or b""
    client = daemon.socket()
    client.sendall(head(path, len(content)) + content)
    return client


def receive(client: socket.socket) -> Reply:
    """The reply, after which the connection is closed."""
    with closing(client), closing(HTTPResponse(client)) as response:
        response.begin()
        return Reply(response.status, response.headers, response.read())


def is_cut(client: socket.socket) -> bool:
    """Waits for the server to send or close, and tells whether it closed."""
    try:
        return client.recv(1) == b""
    except ConnectionResetError:
        return True


def metric(daemon: Daemon, sample: str) -> float:
    found = re.search(rf"^{re.escape(sample)} (\S+)$", daemon.get("/metrics").text, re.MULTILINE)
    return float(found[1]) if found else 0


def wait_for_metric(daemon: Daemon, sample: str, value: float) -> None:
    daemon.wait_until(lambda: metric(daemon, sample) == value, f"{sample} = {value}", seconds=60)


@contextmanager
def occupied(daemon: Daemon) -> Iterator[None]:
    """Keeps an idle daemon's only worker busy with the model `spin`."""
    with closing(send(daemon, "/infer?model=spin", FOREVER)):
        wait_for_metric(daemon, "ulna_workers_busy", 1)
        yield


def enqueue(daemon: Daemon, path: str, body: Any) -> socket.socket:
    """Sends a request to an occupied daemon, and returns once it waits in its model's queue."""
    depth = metric(daemon, "ulna_queue_depth")
    client = send(daemon, path, body)
    wait_for_metric(daemon, "ulna_queue_depth", depth + 1)
    daemon.infer(b"").error(400)  # Envelopes are read in order, so the one before this has been.
    return client


def at_once(clients: int, work: Callable[[int], T]) -> list[T]:
    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(work, range(clients)))
