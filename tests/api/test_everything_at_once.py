"""All that the daemon's threads share is used at once, through to a drain. It is made for ThreadSanitizer."""

import itertools
import signal
from contextlib import closing, suppress
from http.client import HTTPException

import numpy as np
from harness import DIGITS
from samples import tensor
from serving import FOREVER, SPIN, at_once, first, folder_of, layer, save, send, times, total

ROUNDS = 20
# Its plans share packed weights, and a lone request is spread over the threads.
PRODUCT = {
    "inputs": [tensor("x", "FP32", [-1, 1])],
    "constants": [tensor("w", "FP32", [128, 128], data=np.eye(128))],
    "layers": [
        layer("tile", "x", [64, 128], to="rows"),
        layer("fully_connected", "rows", "w", to="same"),
        layer("slice", "same", [0, 0], [1, 1], to="y"),
    ],
    "outputs": ["y"],
}
ROUTES = ["/metrics", "/models", "/models/product/profile", "/v2/models/stats", "/healthz", "/models/total"]


def test_requests_reloads_and_a_drain(serve, tmp_path):
    folder = folder_of(tmp_path, product=PRODUCT, total=total(), spin=SPIN, m=times(2), other=times(2))
    flags = ["--workers=3", "--threads=2", "--model-control", "--log-level=debug"]
    daemon = serve(folder, DIGITS, *flags)

    def new_shapes(turn):
        assert first(daemon.infer([[turn]] * (1 + turn % 20), model="product", profile=turn % 2)) == [turn]

    def sequence(turn):
        steps = [{"sequence_start": 1}, {}, {"sequence_end": turn % 2}]
        assert [first(daemon.infer([1], model="total", sequence_id=turn + 1, **q)) for q in steps] == [
            [1],
            [3],
            [7],
        ]

    def picture(_):
        assert daemon.infer(DIGITS / "samples/4-drum.jpg", model="digits").ok()["classes"][0]["label"] == "4"

    def swapped(_):
        assert first(daemon.infer([1], model="m")) in ([2], [4])
        assert daemon.infer([1], model="other").status in (200, 404)

    def given_up(_):
        with closing(send(daemon, "/infer?model=spin", FOREVER)):
            daemon.infer(FOREVER, model="spin", timeout=2000).error(504)

    def reload(turn):
        save(folder / ".next", times(4 if turn % 2 else 2)).rename(folder / "m.json")
        daemon.process.send_signal(signal.SIGHUP)
        for order in ("other/unload", "other/load", "total/load" if turn % 2 else "product/load"):
            daemon.post(f"/v2/repository/models/{order}").ok()

    def observe(_):
        assert {daemon.get(route).status for route in ROUTES} == {200}

    jobs = [new_shapes, new_shapes, sequence, picture, swapped, given_up, reload, observe]
    for turn in range(3):
        new_shapes(turn)
    at_once(len(jobs), lambda i: [jobs[i](turn) for turn in range(ROUNDS)])

    def until_the_end(i):
        """Refusals are in order now, and other tests judge them."""
        with suppress(OSError, HTTPException, AssertionError):
            for turn in itertools.count():
                if i == 0 and turn == 3:
                    daemon.process.send_signal(signal.SIGTERM)
                jobs[i](turn)
        daemon.process.send_signal(signal.SIGTERM)

    at_once(len(jobs), until_the_end)
    daemon.stop()
