"""Pictures on their way into a model, and classes, boxes and masks on their way out."""

import base64
import io
import json
import re
import struct
import zlib

import numpy as np
import pytest
from harness import DIGITS
from PIL import Image, ImageDraw, ImageOps
from samples import always, echo, noise, oriented, saved, tensor, values

RGB = tensor("x", "UINT8", [1, 12, 16, 3])
FREE = tensor("x", "UINT8", [1, -1, -1, 3])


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
    [("INT8", lambda p: p - 128), ("INT32", lambda p: p)],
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


@pytest.mark.parametrize(
    ("size", "settings", "shape"),
    [
        ((40, 30), {}, (15, 20)),
        ((20, 15), {}, (15, 20)),
        ((31, 41), {}, (20, 15)),
        ((1000, 1), {}, (1, 300)),
        ((1000, 10), {"height": 10}, (10, 30)),
        ((40, 30), {"height": 30, "width": 40}, (30, 40)),
    ],
)
def test_max_input_pixels_bounds_a_free_size(seen, size, settings, shape):
    assert seen(FREE, saved(noise(*size)), max_input_pixels=300, **settings).shape == (1, *shape, 3)


def test_a_bounded_picture_keeps_its_proportions(seen):
    pixels = noise(40, 30)
    assert (
        np.abs(seen(FREE, saved(pixels), max_input_pixels=300)[0] - bilinear(pixels, 15, 20)).max() <= 0.5001
    )
    strip = seen(
        tensor("x", "UINT8", [1, 6, -1, 3]), saved(np.zeros((6, 60, 3), np.uint8)), max_input_pixels=120
    )
    assert strip.shape == (1, 6, 20, 3) and strip[0, :, 0, 0].tolist() == [114, 114, 0, 0, 114, 114]


@pytest.mark.parametrize(
    ("size", "shape"),
    [((1920, 1080), [1080, 1920]), ((4000, 3000), [1255, 1673]), ((4001, 3001), [1255, 1673])],
)
def test_a_free_size_is_bounded_by_default(answer, size, shape):
    model = {
        "inputs": [FREE],
        "layers": [{"type": "shape", "inputs": ["x"], "outputs": ["y"]}],
        "outputs": ["y"],
    }
    assert answer(model, saved(Image.new("L", size), "JPEG"))["outputs"][0]["data"] == [1, *shape, 3]


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_exif_turns_the_picture_upright(seen, kind, tag):
    file = saved(smooth(15, 11), kind, exif=oriented(tag))
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
    assert np.abs(seen(RGB, file)[0] - bilinear(upright, 12, 16)).max() < 3


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png_file(width, height, depth, rows, interlaced=False):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, interlaced))
    return b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", zlib.compress(rows)) + png_chunk(b"IEND", b"")


def deep_png(picture):
    rows = b"".join(b"\0" + (row.astype(int) * 257).astype(">u2").tobytes() for row in np.asarray(picture))
    return png_file(*picture.size, 16, rows)


def interlaced_png(picture):
    passes = [
        (0, 0, 8, 8),
        (4, 0, 8, 8),
        (0, 4, 4, 8),
        (2, 0, 4, 4),
        (0, 2, 2, 4),
        (1, 0, 2, 2),
        (0, 1, 1, 2),
    ]
    rows = [b"\0" + row.tobytes() for x, y, dx, dy in passes for row in np.asarray(picture)[y::dy, x::dx]]
    return png_file(*picture.size, 8, b"".join(rows), interlaced=True)


def with_chunk(png, chunk, place):
    """After the header, or before the end."""
    at = {"first": 33, "last": -12}[place]
    return png[:at] + chunk + png[at:]


def padded_jpeg(picture):
    file = saved(picture, "JPEG", quality=95)
    return file.replace(b"\xff\xdb", b"\0\0\xff\xff\xdb", 1)[:-2] + bytes(20) + b"\xff\xd9" + bytes(99)


FORMS = {
    "baseline": lambda p: saved(p, "JPEG", quality=95),
    "progressive": lambda p: saved(p, "JPEG", quality=95, progressive=True),
    "cmyk": lambda p: saved(p.convert("CMYK"), "JPEG", quality=95),
    "padded": padded_jpeg,
    "palette": lambda p: saved(p.quantize()),
    "alpha": lambda p: saved(p.convert("RGBA")),
    "16-bit": deep_png,
    "interlaced": interlaced_png,
    "damaged text": lambda p: with_chunk(saved(p), png_chunk(b"tEXt", b"a\0b")[:-4] + bytes(4), "first"),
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
        (png_file(0, 1, 8, b""), "it has no pixels"),
        (png_file(1, 1, 8, bytes(4) + noise(200, 200).tobytes()), "more data than its size has room for"),
        (
            with_chunk(saved(noise(8, 8)), png_chunk(b"tRNS", bytes(6))[:-4] + bytes(4), "first"),
            "tRNS chunk is damaged",
        ),
    ],
    ids=range(9),
)
def test_a_bad_picture_is_refused(ulna, arguments, picture, words):
    assert words in ulna.fails(*arguments(echo(RGB), picture))


SCANS = {"baseline": {}, "progressive": {"progressive": True}, "restarts": {"restart_marker_rows": 1}}


def with_header_padding(jpeg):
    return jpeg.replace(b"\xff\xdb", b"\1\2\3\xff\xdb", 1)


@pytest.mark.parametrize("kind", SCANS)
def test_padding_changes_no_pixel_of_a_jpeg(seen, kind):
    whole = saved(noise(64, 400), "JPEG", **SCANS[kind])
    start = whole.index(b"\xff\xda") + 2
    want = seen(RGB, whole)
    for padding in (bytes(3), bytes(500), b"\xaa" * 30, b"\xff" * 30, bytes(20) + b"\xff" * 3):
        scans = re.sub(rb"(?=\xff[\xc4\xd0-\xda])", padding, whole[start:])
        np.testing.assert_array_equal(seen(RGB, with_header_padding(whole[:start]) + scans + b"junk"), want)


def test_a_webcams_stray_bytes_before_a_restart_marker_pass(seen):
    whole = saved(noise(64, 64), "JPEG", **SCANS["restarts"])
    np.testing.assert_array_equal(
        seen(RGB, whole.replace(b"\xff\xd1", b"123456789\xff\xd1")), seen(RGB, whole)
    )


DAMAGE = {
    "bytes lost": lambda file, at: file[:at] + file[at + 200 :],
    "bytes twice": lambda file, at: file[:at] + file[at - 200 :],
    "end lost": lambda file, at: file[:at] + b"\xff\xd9",
    "end overwritten with zeros": lambda file, at: file[:at] + bytes(20000) + b"\xff\xd9",
    "stray marker": lambda file, at: file[:at] + b"\xff\xd5" + file[at:],
}


@pytest.mark.parametrize("kind", SCANS)
@pytest.mark.parametrize("damage", DAMAGE)
def test_padding_hides_no_damage(ulna, arguments, kind, damage):
    whole = saved(noise(64, 64), "JPEG", quality=95, **SCANS[kind])
    damaged = with_header_padding(DAMAGE[damage](whole, len(whole) - 500))
    assert "the JPEG picture cannot be read" in ulna.fails(*arguments(echo(RGB), damaged))


def transparent_pngs():
    colours, alpha = Image.fromarray(noise(16, 12)), Image.fromarray(noise(16, 12)[::-1, :, 0])
    return {
        "colour": saved(Image.merge("RGBA", [*colours.split(), alpha])),
        "grey": saved(Image.merge("LA", [colours.convert("L"), alpha])),
        "palette": saved(colours.quantize(4), transparency=bytes([0, 100, 200])),
        "colour key": saved(colours, transparency=colours.getpixel((3, 3))),
        "grey key": saved(colours.convert("L"), transparency=colours.convert("L").getpixel((3, 3))),
    }


@pytest.mark.parametrize("kind", transparent_pngs())
def test_a_transparent_picture_is_blended_on_white_or_the_background(seen, kind):
    file = transparent_pngs()[kind]
    pixels = np.asarray(Image.open(io.BytesIO(file)).convert("RGBA"))
    alpha = pixels[..., 3:] / 255
    for background, settings in [(255, {}), ([0, 128, 200], {"background": "0, 128, 200"})]:
        want = np.rint(pixels[..., :3] * alpha + np.multiply(background, 1 - alpha))
        np.testing.assert_array_equal(seen(RGB, file, **settings)[0], want)


def test_a_black_digit_on_a_transparent_ground_is_read(answer):
    picture = Image.new("RGBA", (64, 64))
    ImageDraw.Draw(picture).line([(18, 12), (46, 12), (28, 54)], "black", 6)
    assert answer(DIGITS, saved(picture))["classes"][0]["label"] == "7"


def quarter_turn(order, kind):
    """EXIF data whose orientation is a BYTE (B), SHORT (H) or LONG (I)."""
    entry = struct.pack(f"{order}HHI{kind}", 0x0112, {"B": 1, "H": 3, "I": 4}[kind], 1, 6).ljust(12, b"\0")
    return {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HIH", 42, 8, 1) + entry + bytes(4)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", "BHI")
def test_an_orientation_may_be_any_integer(seen, order, kind):
    file = saved(noise(6, 4), "JPEG", exif=b"Exif\0\0" + quarter_turn(order, kind))
    assert seen(FREE, file).shape == (1, 6, 4, 3)


@pytest.mark.parametrize("place", ["first", "last"])
@pytest.mark.parametrize("prefix", [b"", b"Exif\0\0"])
def test_a_pngs_orientation_may_be_anywhere(seen, place, prefix):
    file = with_chunk(saved(noise(6, 4)), png_chunk(b"eXIf", prefix + quarter_turn(">", "H")), place)
    np.testing.assert_array_equal(seen(FREE, file)[0], np.rot90(noise(6, 4), -1))


@pytest.mark.parametrize(
    ("kind", "head"), [(b"zTXt", b"a\0\0"), (b"iTXt", b"a\0\1\0\0\0"), (b"iCCP", b"a\0\0")]
)
def test_compressed_png_metadata_is_not_inflated(serve, kind, head):
    daemon, plain = serve("--workers", 1), (DIGITS / "samples/7.png").read_bytes()
    want = daemon.infer(plain).ok()["classes"]
    before = daemon.resident_mb("VmHWM")
    stuffed = with_chunk(plain, png_chunk(kind, head + zlib.compress(b"a" * 20_000_000, 1)), "first")
    assert daemon.infer(stuffed).ok()["classes"] == want
    assert daemon.resident_mb("VmHWM") - before < 10


def test_a_picture_needs_an_input_that_takes_one(ulna, arguments):
    message = ulna.fails(*arguments(echo(tensor("x", "FP32", [1, 4])), saved(noise(2, 2))))
    assert "input 'x': a picture came, expected FP32 [1, 4]" in message


@pytest.mark.parametrize("sample", sorted((DIGITS / "samples").iterdir()), ids=lambda path: path.name)
def test_the_built_in_model_reads_its_samples(ulna, sample):
    assert ulna.json("run", DIGITS, "--input", sample)["classes"][0]["label"] == sample.name[0]


PHOTO = saved(noise(200, 100))
CLASSIFIER = always([1, 8, 8, 3], scores=[[0.375, 0.5, 0.125]])


def test_classes_are_best_first_and_replace_the_outputs(answer):
    got = answer(CLASSIFIER, PHOTO, "--top", 2, labels='a\nb "<\nc\n')
    assert got["classes"] == [
        {"label": 'b "<', "index": 1, "score": 0.5},
        {"label": "a", "index": 0, "score": 0.375},
    ]
    assert "outputs" not in got
    assert "outputs" in answer(CLASSIFIER, PHOTO, "--tensors", labels="a\nb\nc\n")


def test_softmax_turns_logits_into_probabilities(answer):
    scores = [c["score"] for c in answer(CLASSIFIER, PHOTO, labels="a\nb\nc\n", softmax="yes")["classes"]]
    powers = np.exp([0.5, 0.375, 0.125])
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
    assert got == [("0", 0.875, 50, 25, 150, 75), ("1", 0.625, 50, 25, 150, 75)]
    stretched = found(answer(yolo(version, unit), PHOTO, resize="stretch"))
    assert stretched == [("0", 0.875, 50, 38, 150, 62), ("1", 0.625, 50, 38, 150, 62)]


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


def test_boxes_and_masks_of_a_bounded_picture_refer_to_the_photo(answer):
    detector = always(FREE["shape"], **SSD)
    assert found(answer(detector, PHOTO, max_input_pixels=200))[1] == ("0", 0.5, 40, 10, 120, 50)
    classes = np.array([[0, 1], [2, 0]])
    photo = saved((np.eye(3, dtype=np.uint8) * 255)[classes.repeat(50, 0).repeat(100, 1)])
    mask = answer(echo(FREE), photo, decoder="segment", max_input_pixels=200)["mask"]
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(mask["png"]))))
    np.testing.assert_array_equal(pixels, classes.repeat(50, 0).repeat(100, 1))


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
