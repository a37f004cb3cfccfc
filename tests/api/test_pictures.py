"""Pictures on their way into a model, and classes, boxes and masks on their way out."""

import base64
import io
import json
import struct
import zlib

import numpy as np
import pytest
from harness import DIGITS
from PIL import Image, ImageOps
from samples import always, echo, noise, oriented, saved, tensor, values

RGB = tensor("x", "UINT8", [1, 12, 16, 3])


@pytest.fixture
def arguments(ulna, tmp_path):
    def make(model, picture, *flags, labels=None, **settings):
        (tmp_path / "picture").write_bytes(picture)
        path = ulna.model_file(model)
        if labels is not None:
            path.with_name("labels.txt").write_text(labels)
        sets = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
        return ["run", path, "--input", tmp_path / "picture", *sets, *flags]

    return make


@pytest.fixture
def answer(ulna, arguments):
    return lambda *args, **settings: ulna.json(*arguments(*args, **settings))


@pytest.fixture
def seen(answer):
    """The tensor that a picture becomes."""
    return lambda port, picture, **settings: values(answer(echo(port), picture, **settings)["outputs"][0])


def bilinear(pixels, height, width):
    result = pixels.astype(np.float64)
    for axis, size in enumerate((height, width)):
        last = result.shape[axis] - 1
        place = np.clip((np.arange(size) + 0.5) * (last + 1) / size - 0.5, 0, last)
        low = place.astype(int)
        share = np.expand_dims(place - low, [i for i in range(3) if i != axis])
        result = result.take(low, axis) * (1 - share) + result.take(np.minimum(low + 1, last), axis) * share
    return result


def smooth(width, height):
    return Image.fromarray(noise(3, 2)).resize((width, height), Image.Resampling.BICUBIC)


@pytest.mark.parametrize("size", [(16, 12), (101, 37), (5, 7), (1, 1), (3, 200)])
def test_resizing_is_half_pixel_bilinear_rounded_to_nearest(seen, size):
    pixels = noise(*size)
    assert np.abs(seen(RGB, saved(pixels))[0] - bilinear(pixels, 12, 16)).max() <= 0.5001


@pytest.mark.parametrize(
    ("datatype", "expected"),
    [("INT8", lambda p: p - 128), ("INT32", lambda p: p), ("FP32", lambda p: p / 255)],
)
def test_each_type_has_its_default_range(seen, datatype, expected):
    pixels = noise(16, 12)
    got = seen(tensor("x", datatype, [1, 12, 16, 3]), saved(pixels))
    np.testing.assert_allclose(got[0], expected(pixels.astype(int)), rtol=1e-6)


def test_settings_normalize_each_colour_and_reverse_planes(seen):
    pixels = noise(16, 12)
    got = seen(tensor("x", "FP32", [1, 3, 12, 16]), saved(pixels), mean="1,2,3", std="2,4,8", colors="bgr")
    want = ((pixels - np.array([1, 2, 3])) / [2, 4, 8])[..., ::-1].transpose(2, 0, 1)
    np.testing.assert_array_equal(got[0], want)


def test_normalized_pixels_are_quantized(seen):
    pixels = noise(16, 12)
    got = seen(tensor("x", "INT8", [1, 12, 16, 3], scale=0.5, zero_point=-100), saved(pixels), std=4)
    np.testing.assert_array_equal(got[0], np.rint(pixels / 2) - 100)


@pytest.mark.parametrize("shape", [[1, 12, 16, 1], [1, 1, 12, 16], [1, 12, 16], [12, 16]])
def test_a_grey_input_takes_luma(seen, shape):
    picture = Image.fromarray(noise(16, 12))
    got = seen(tensor("x", "UINT8", shape), saved(picture))
    np.testing.assert_array_equal(got, np.reshape(picture.convert("L"), shape))


def test_crop_keeps_the_middle_and_letterbox_pads_it(seen):
    wide, flat = noise(24, 12), noise(16, 6)
    np.testing.assert_array_equal(seen(RGB, saved(wide), resize="crop")[0], wide[:, 4:20])
    padded = np.pad(flat, [(3, 3), (0, 0), (0, 0)], constant_values=114)
    np.testing.assert_array_equal(seen(RGB, saved(flat), resize="letterbox")[0], padded)


def test_free_axes_follow_the_picture_or_the_settings(seen):
    port, picture = tensor("x", "UINT8", [-1, 3, -1, -1]), saved(noise(20, 10))
    assert seen(port, picture).shape == (1, 3, 10, 20)
    assert seen(port, picture, height=5).shape == (1, 3, 5, 10)
    assert seen(port, picture, height=5, width=7).shape == (1, 3, 5, 7)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_exif_turns_the_picture_upright(seen, kind, tag):
    file = saved(smooth(15, 11), kind, exif=oriented(tag))
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
    assert np.abs(seen(RGB, file)[0] - bilinear(upright, 12, 16)).max() < 3


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png_file(width, height, depth, rows):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", zlib.compress(rows)) + png_chunk(b"IEND", b"")


def deep_png(picture):
    rows = b"".join(b"\0" + (row.astype(int) * 257).astype(">u2").tobytes() for row in np.asarray(picture))
    return png_file(*picture.size, 16, rows)


def padded_jpeg(picture):
    file = saved(picture, "JPEG", quality=95)
    return file.replace(b"\xff\xdb", b"\0\0\xff\xff\xdb", 1)[:-2] + bytes(20) + b"\xff\xd9" + bytes(99)


FORMS = {
    "baseline": lambda p: saved(p, "JPEG", quality=95),
    "progressive": lambda p: saved(p, "JPEG", quality=95, progressive=True),
    "cmyk": lambda p: saved(p.convert("CMYK"), "JPEG", quality=95),
    "padded": padded_jpeg,
    "palette": lambda p: saved(p.quantize()),
    "alpha": lambda p: saved(Image.merge("RGBA", [*p.split(), p.getchannel(0)])),
    "16-bit": deep_png,
    "grey jpeg": lambda p: saved(p.convert("L"), "JPEG", quality=95),
    "grey png": lambda p: saved(p.convert("LA")),
    "grey 16-bit": lambda p: saved(np.asarray(p.convert("L")).astype(np.uint16) * 257),
    "base64": lambda p: json.dumps({"image": base64.encodebytes(saved(p)).decode()}).encode(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_picture_gives_its_pixels(seen, name):
    picture = smooth(203, 149)  # JPEG is decoded at an eighth, which does not divide this.
    want = bilinear(np.asarray(picture.convert("L").convert("RGB") if "grey" in name else picture), 12, 16)
    assert np.abs(seen(RGB, FORMS[name](picture))[0] - want).mean() < 3


@pytest.mark.parametrize(
    ("picture", "words"),
    [
        (saved(noise(64, 64), "JPEG")[:-300], "JPEG picture cannot be read: it is cut short"),
        (saved(noise(64, 64), "JPEG")[:-300] + b"\xff\xd9", "JPEG picture cannot be read: Corrupt"),
        (saved(noise(64, 64), "JPEG")[:100], "cut short"),
        (saved(noise(64, 64))[:-300], "PNG picture cannot be read: it is cut short"),
        (png_file(60000, 60000, 8, b""), "60000 x 60000, past the limit"),
        (saved(noise(8, 8), "GIF"), "a GIF picture came"),
    ],
    ids=range(6),
)
def test_a_bad_picture_is_refused(ulna, arguments, picture, words):
    assert words in ulna.fails(*arguments(echo(RGB), picture))


def test_a_picture_needs_an_input_that_takes_one(ulna, arguments):
    message = ulna.fails(*arguments(echo(tensor("x", "FP32", [1, 4])), saved(noise(2, 2))))
    assert "input 'x': a picture came, expected FP32 [1, 4]" in message


@pytest.mark.parametrize("sample", sorted((DIGITS / "samples").iterdir()), ids=lambda path: path.name)
def test_the_built_in_model_reads_its_samples(ulna, sample):
    assert ulna.json("run", DIGITS, "--input", sample)["classes"][0]["label"] == sample.name[0]


PHOTO = saved(noise(200, 100))
CLASSIFIER = always([1, 8, 8, 3], scores=[[0.25, 0.5, 0.125]])


def test_classes_are_best_first_and_replace_the_outputs(answer):
    got = answer(CLASSIFIER, PHOTO, "--top", 2, labels='a\nb "<\nc\n')
    assert got["classes"] == [
        {"label": 'b "<', "index": 1, "score": 0.5},
        {"label": "a", "index": 0, "score": 0.25},
    ]
    assert "outputs" not in got
    assert "outputs" in answer(CLASSIFIER, PHOTO, "--tensors", labels="a\nb\nc\n")


def test_softmax_turns_logits_into_probabilities(answer):
    scores = [c["score"] for c in answer(CLASSIFIER, PHOTO, labels="a\nb\nc\n", softmax="yes")["classes"]]
    powers = np.exp([0.5, 0.25, 0.125])
    np.testing.assert_allclose(scores, powers / powers.sum(), rtol=1e-6)


def test_labels_of_another_count_are_reported_and_not_used(ulna, arguments):
    done = ulna(*arguments(CLASSIFIER, PHOTO, labels="a\nb\n"))
    assert "2 labels came for the 3 classes" in done.stderr
    assert "classes" not in json.loads(done.stdout)
    assert "the labels file is empty" in ulna(*arguments(CLASSIFIER, PHOTO, labels="\n")).stderr


def found(answer):
    keys = ("label", "score", "x_min", "y_min", "x_max", "y_max")
    return [tuple(detection[key] for key in keys) for detection in answer["detections"]]


SSD = {
    "boxes": [[[0.1, 0.2, 0.5, 0.6], [-0.1, 0.5, 1.2, 1], [0, 0, 1, 1], [0, 0, 1, 1]]],
    "classes": [[0, 1, 0, 0]],
    "scores": [[0.5, 0.75, 0.25, 0.9]],
    "count": [3],
}


@pytest.mark.parametrize("order", ["boxes classes scores count", "scores boxes count classes"])
def test_ssd_outputs_are_read_in_both_orders(answer, order):
    model = always([1, 8, 8, 3], **{f"out{i}": SSD[key] for i, key in enumerate(order.split())})
    assert found(answer(model, PHOTO, labels="a\nb\n")) == [
        ("b", 0.75, 100, 0, 200, 100),
        ("a", 0.5, 40, 10, 120, 50),
    ]
    assert len(found(answer(model, PHOTO, "--min-score", 0.2))) == 3


def yolo(version, unit):
    """A head for 64 x 64: a box, its near twin, the same box as another class, and a faint one."""
    rows = np.zeros((84 * (3 if version == 5 else 1), 6))
    rows[:4] = [
        [0.5, 0.5, 0.5, 0.25, 0.875, 0],
        [0.52, 0.5, 0.5, 0.25, 0.75, 0],
        [0.5, 0.5, 0.5, 0.25, 0, 0.625],
        [0.2, 0.2, 0.1, 0.1, 0.25, 0],
    ]
    rows[:, :4] *= unit
    head = np.insert(rows, 4, 0.8, axis=1) * [1, 1, 1, 1, 1, 1.25, 1.25] if version == 5 else rows.T
    return always([1, 64, 64, 3], head=head[None])


@pytest.mark.parametrize("unit", [1, 64])
@pytest.mark.parametrize("version", [5, 8])
def test_yolo_heads_need_no_settings(answer, version, unit):
    got = found(answer(yolo(version, unit), PHOTO))
    assert got == [("0", 0.875, 50, 38, 150, 62), ("1", 0.625, 50, 38, 150, 62)]


def test_yolo_boxes_return_from_a_letterbox(answer):
    got = found(answer(yolo(8, 64), PHOTO, labels="a\nb\n", resize="letterbox", decoder="yolov8", iou=0.99))
    assert got[:2] == [("a", 0.875, 50, 25, 150, 75), ("a", 0.75, 54, 25, 154, 75)]


@pytest.mark.parametrize("planar", [False, True])
def test_a_mask_is_a_png_of_class_indices_as_large_as_the_picture(answer, planar):
    classes = np.array([[0, 0, 2, 2], [0, 5, 2, 2]])
    scores = np.eye(6)[classes]
    model = always([1, 2, 4, 3], map=(scores.transpose(2, 0, 1) if planar else scores)[None])
    mask = answer(model, PHOTO)["mask"]
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(mask["png"]))))
    np.testing.assert_array_equal(pixels, classes.repeat(50, 0).repeat(50, 1))
    assert [(c["index"], c["share"]) for c in mask["classes"]] == [(2, 0.5), (0, 0.375), (5, 0.125)]


def overlap(a, b):
    def area(box):
        return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)

    a, b = ([box[key] for key in ("x_min", "y_min", "x_max", "y_max")] for box in (a, b))
    shared = area([*map(max, a[:2], b[:2]), *map(min, a[2:], b[2:])])
    return shared / (area(a) + area(b) - shared)


@pytest.mark.parametrize("name", ["cat.jpg", "parrot.jpg", "grace_hopper.jpg", "burger.png", "coffee.png"])
def test_published_models_name_and_find_what_the_photos_show(ulna, corpus, name):
    expected = json.loads((corpus / "images/expected.json").read_text())["images"][name]

    def run(model, *flags):
        return ulna.json("run", corpus / "tflite-models" / model, "--input", corpus / "images" / name, *flags)

    assert run("mobilenet_v2_uint8")["classes"][0]["label"] == expected["mobilenet_v2_uint8"][0]["label"]
    detections = run("ssd_mobilenet_v1_uint8", "--min-score", 0.55)["detections"]
    for got, want in zip(detections, expected["ssd_mobilenet_v1_uint8"], strict=True):
        assert got["label"] == want["label"]
        assert overlap(got, want) >= 0.8
