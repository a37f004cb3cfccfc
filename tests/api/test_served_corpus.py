"""Published models on real photos, over HTTP."""

import json

from serving import at_once

CLASSIFIER, DETECTOR = "mobilenet_v2_uint8", "ssd_mobilenet_v1_uint8"


def overlap(a, b):
    def area(left, top, right, bottom):
        return max(0, right - left) * max(0, bottom - top)

    a, b = ([box[key] for key in ("x_min", "y_min", "x_max", "y_max")] for box in (a, b))
    both = area(*map(max, a[:2], b[:2]), *map(min, a[2:], b[2:]))
    return both / (area(*a) + area(*b) - both)


def test_sixteen_clients_find_what_the_photos_show(serve, corpus):
    daemon = serve(corpus / "tflite-models")
    assert {model["state"] for model in daemon.get("/models").ok()["models"]} == {"READY"}
    photos = list(json.loads((corpus / "images/expected.json").read_text())["images"].items())
    assert 0 < len(photos) <= 16

    def check(client):
        name, expected = photos[client % len(photos)]
        photo = corpus / "images" / name
        best = daemon.infer(photo, model=CLASSIFIER).ok()["classes"][0]
        assert best["label"] == expected[CLASSIFIER][0]["label"], name
        found = daemon.infer(photo, model=DETECTOR).ok()["detections"]
        for box in expected[DETECTOR]:
            assert any(f["label"] == box["label"] and overlap(f, box) >= 0.8 for f in found), (
                name,
                box,
                found,
            )

    at_once(16, check)
