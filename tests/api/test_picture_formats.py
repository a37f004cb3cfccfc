"""WebP, TIFF and BMP files give the pixels that Pillow reads, as files and in base64."""

import base64
import io
import zlib

import numpy as np
import picture_files as files
import pytest
from harness import Daemon
from picture_files import bmp, bmp_of, tiff, tiff_of, webp_with_groups
from PIL import Image, ImageOps
from samples import echo, noise, oriented, saved, tensor, values
from serving import folder_of

MIN_IS_WHITE, GREY, RGB, PALETTE, CMYK, YCBCR, LAB = 0, 1, 2, 3, 5, 6, 8
BACKGROUND = [0, 128, 200]
BYTES = np.random.default_rng(0).integers(0, 256, (21, 37, 5), np.uint8)
WORDS = np.random.default_rng(1).integers(0, 65536, (21, 37, 4), np.uint16)
COLOURS = np.random.default_rng(2).integers(0, 256, (256, 3), np.uint8)
PICTURE, TRANSPARENT = Image.fromarray(BYTES[..., :3]), Image.fromarray(BYTES[..., :4])


@pytest.fixture(scope="module")
def daemon(ulna, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    folder_of(folder, echo=echo(tensor("x", "UINT8", [1, -1, -1, 3])))
    settings = tmp_path_factory.mktemp("settings") / "ulna.conf"
    settings.write_text(f"[model echo]\nbackground = {', '.join(map(str, BACKGROUND))}\n")
    with Daemon(ulna, folder, "--config", settings) as running:
        yield running


def seen(daemon, body):
    return values(daemon.infer(body).ok()["outputs"][0])[0]


def refusal(daemon, body):
    reply = daemon.infer(body)
    assert 400 <= reply.status < 500
    return reply.json()["error"]


def read_by_pillow(file):
    pixels = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGBA"))
    alpha = pixels[..., 3:] / 255
    return np.rint(pixels[..., :3] * alpha + np.multiply(BACKGROUND, 1 - alpha))


def indices(bits):
    return BYTES[..., 0] >> (8 - bits)


def palette_tiff(bits):
    return tiff(
        indices(bits),
        PALETTE,
        {files.COLOUR_MAP: [257 * int(value) for value in COLOURS[: 1 << bits].T.flat]},
        bits=bits,
    )


def runs(bits):
    """Runs, an odd number of plain indices, a jump, and a short row."""
    plain = {4: b"\0\5\x12\x34\x50\0", 8: b"\0\5\1\2\3\4\5\0"}[bits]
    data = b"\3\x0c" + plain + b"\0\0" + b"\2\7\0\2\1\1\5\x0e\0\0" + b"\3\x09\0\0\0\1"
    return bmp_of(data, 8, 4, bits, compression={8: 1, 4: 2}[bits], palette=COLOURS[:16])


def subsampled_ycbcr():
    tags = {
        files.WIDTH: [8],
        files.HEIGHT: [6],
        files.BITS: [8] * 3,
        files.SAMPLES: [3],
        files.COMPRESSION: [8],
    }
    return tiff_of(
        [zlib.compress(BYTES.tobytes()[:72])], tags | {files.PHOTOMETRIC: [YCBCR], files.SUBSAMPLING: [2, 2]}
    )


def with_pages(*subfile_types):
    """Pillow takes the options of an appended page from its encoderinfo."""
    pages = [PICTURE.resize((8, 4)) for _ in subfile_types]
    for page, kind in zip(pages, subfile_types, strict=True):
        page.encoderinfo = {"tiffinfo": {files.SUBFILE_TYPE: kind}}
    return saved(PICTURE, "TIFF", save_all=True, append_images=pages)


def patchwork():
    """Parts that are so unlike each other that the encoder gives them prefix codes of their own."""
    rng = np.random.default_rng(3)
    parts = [rng.integers(0, 2 ** rng.integers(1, 9, 3), (32, 32, 3)).astype(np.uint8) for _ in range(64)]
    return np.vstack([np.hstack(parts[i : i + 8]) for i in range(0, 64, 8)])


ALPHA = {files.EXTRA_SAMPLES: [2]}
BGRA = (0xFF0000, 0xFF00, 0xFF, 0xFF000000)
FILES = {
    "webp lossy": saved(PICTURE, "WEBP"),
    "webp lossy alpha": saved(TRANSPARENT, "WEBP"),
    "webp lossy compressed alpha": saved(BYTES[..., :4] & 0xC0, "WEBP"),
    "webp lossless": saved(PICTURE, "WEBP", lossless=True),
    "webp lossless alpha": saved(TRANSPARENT, "WEBP", lossless=True),
    "webp lossless patchwork": saved(patchwork(), "WEBP", lossless=True),
    "webp one pixel": saved(noise(1, 1), "WEBP", lossless=True),
    "webp many groups": webp_with_groups(64, 200),
    **{f"webp {n} colours": saved(PICTURE.quantize(n), "WEBP", lossless=True) for n in (2, 4, 16, 200)},
    **{
        f"tiff {mode}": saved(TRANSPARENT.convert(mode), "TIFF")
        for mode in ("1", "L", "LA", "RGB", "RGBA", "CMYK", "PA")
    },
    **{
        f"tiff {codec}": saved(PICTURE, "TIFF", compression=codec, strip_size=900)
        for codec in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg", "lzma", "zstd")
    },
    **{
        f"tiff {codec}": saved(PICTURE.convert("1"), "TIFF", compression=codec)
        for codec in ("group3", "group4", "tiff_ccitt")
    },
    **{
        f"tiff jpeg {mode}": saved(PICTURE.convert(mode), "TIFF", compression="jpeg")
        for mode in ("L", "YCbCr", "CMYK")
    },
    "tiff predictor": saved(PICTURE, "TIFF", compression="tiff_lzw", tiffinfo={317: 2}),
    "tiff subsampled ycbcr": subsampled_ycbcr(),
    **{f"tiff palette {bits}": palette_tiff(bits) for bits in (1, 2, 4, 8)},
    **{f"tiff grey {bits}": tiff(indices(bits), GREY, bits=bits) for bits in (2, 4)},
    **{f"tiff min-is-white {bits}": tiff(indices(bits), MIN_IS_WHITE, bits=bits) for bits in (1, 4, 8)},
    "tiff tiles": tiff(BYTES[..., :3], RGB, tile=(16, 16)),
    "tiff one large tile": tiff(BYTES[..., :3], RGB, tile=(512, 512), deflate=True),
    "tiff bilevel tiles": tiff(indices(1), GREY, bits=1, tile=(16, 16)),
    "tiff planar": tiff(BYTES[..., :3], RGB, planar=True),
    "tiff planar tiles": tiff(BYTES[..., :4], RGB, ALPHA, planar=True, tile=(32, 16), deflate=True),
    "tiff planar cmyk": tiff(BYTES[..., :4], CMYK, planar=True),
    "tiff big-endian": tiff(BYTES[..., :3], RGB, order=">"),
    "tiff big": tiff(BYTES[..., :3], RGB, big=True),
    "tiff unnamed alpha": tiff(BYTES[..., :4], RGB),
    "tiff extra sample that is no alpha": tiff(BYTES[..., :4], RGB, {files.EXTRA_SAMPLES: [0]}),
    "tiff alpha and more": tiff(BYTES, RGB, {files.EXTRA_SAMPLES: [2, 0]}),
    "tiff thumbnails": with_pages(1, 1),
    "tiff large profile": saved(PICTURE, "TIFF", icc_profile=bytes(3_000_000)),
    "tiff many strips": tiff(noise(1, 30_000), RGB),
    **{f"bmp {mode}": saved(TRANSPARENT.convert(mode), "BMP") for mode in ("1", "L", "RGB", "RGBA")},
    **{f"bmp palette {bits}": bmp(indices(bits), bits, palette=COLOURS[: 1 << bits]) for bits in (1, 4, 8)},
    **{f"bmp header {size}": bmp(BYTES[..., :3], 24, header=size) for size in (12, 52, 56, 64, 108, 124)},
    "bmp core palette": bmp(indices(4), 4, header=12, palette=COLOURS[:16]),
    "bmp short palette": bmp(indices(3), 8, palette=COLOURS[:8]),
    "bmp top-down": bmp(BYTES[..., :3], 24, top_down=True),
    "bmp 555": bmp(BYTES[..., :2], 16),
    "bmp 565": bmp(BYTES[..., :2], 16, masks=(0xF800, 0x7E0, 0x1F)),
    "bmp fourth byte": bmp(BYTES[..., :4], 32, header=124),
    "bmp fields": bmp(BYTES[..., :4], 32, masks=(0xFF000000, 0xFF0000, 0xFF00)),
    "bmp alpha": bmp(BYTES[..., :4], 32, header=108, masks=BGRA),
    "bmp rle4": runs(4),
    "bmp rle8": runs(8),
}


@pytest.mark.parametrize("name", FILES)
def test_the_pixels_are_pillows(daemon, name):
    np.testing.assert_array_equal(seen(daemon, FILES[name]), read_by_pillow(FILES[name]))


@pytest.mark.parametrize("tag", range(1, 9))
def test_the_orientation_turns_the_picture_upright(daemon, tag):
    ycbcr = PICTURE.convert("YCbCr")
    for picture, kind, options in [
        (PICTURE, "WEBP", {}),
        (PICTURE, "TIFF", {}),
        (ycbcr, "TIFF", {"compression": "tiff_lzw"}),
    ]:
        stored = Image.fromarray(read_by_pillow(saved(picture, kind, **options)).astype(np.uint8))
        want = read_by_pillow(saved(stored, exif=oriented(tag)))
        np.testing.assert_array_equal(seen(daemon, saved(picture, kind, exif=oriented(tag), **options)), want)


def test_premultiplied_colours_are_added_to_the_background(daemon):
    alpha = BYTES[..., 3:4]
    colours = np.minimum(BYTES[..., :3], alpha)
    file = tiff(np.dstack([colours, alpha]), RGB, {files.EXTRA_SAMPLES: [1]})
    np.testing.assert_allclose(seen(daemon, file), colours + np.multiply(BACKGROUND, 1 - alpha / 255), atol=1)


@pytest.mark.parametrize(
    ("file", "samples"),
    [
        (saved(WORDS[..., 0]), WORDS[..., :1]),
        (tiff(WORDS[..., 0], GREY), WORDS[..., :1]),
        (tiff(WORDS[..., 0], MIN_IS_WHITE, order=">", big=True), 65535 - WORDS[..., :1]),
        (tiff(WORDS[..., :3], RGB, order=">", deflate=True), WORDS[..., :3]),
        (tiff(WORDS[..., :3], RGB, planar=True, tile=(16, 16)), WORDS[..., :3]),
    ],
    ids=range(5),
)
def test_16_bits_are_rounded_for_an_8_bit_input(daemon, file, samples):
    np.testing.assert_array_equal(seen(daemon, file), np.broadcast_to(np.rint(samples / 257), (21, 37, 3)))


def with_stray_marker(file):
    at = file.index(b"\xff\xda") + 100
    return file[:at] + b"\xff\xd9" + file[at + 2 :]


def grey_tiff(blocks, width, height, compression, more):
    tags = {files.WIDTH: [width], files.HEIGHT: [height], files.BITS: [8], files.PHOTOMETRIC: [GREY]}
    return tiff_of(blocks, tags | {files.COMPRESSION: [compression]} | more)


TALL_JPEG = saved(Image.new("L", (64, 60000)), "JPEG", progressive=True)
REFUSED = {
    "it is an animation": saved(PICTURE, "WEBP", save_all=True, append_images=[TRANSPARENT]),
    "WebP picture cannot be read: it is damaged": FILES["webp lossless"][:25]
    + b"\xff" * len(FILES["webp lossless"]),
    "65536 groups of prefix codes": webp_with_groups(1024, 65536),
    "1000 groups of prefix codes": webp_with_groups(64, 1000, as_alpha_of=saved(noise(64, 64), "WEBP")),
    "16000 x 16000, past the limit": webp_with_groups(16000, 1),
    "32-bit floating-point samples": saved(PICTURE.convert("F"), "TIFF"),
    "32-bit unsigned samples": tiff(WORDS[..., 0].astype(np.uint32), GREY),
    "16-bit signed samples": tiff(WORDS[..., 0], GREY, {files.SAMPLE_FORMAT: [2]}),
    "several pages": with_pages(1, 0),
    "only a thumbnail": tiff(BYTES[..., :3], RGB, {files.SUBFILE_TYPE: [1], 330: [70000]}),
    "5 bands": tiff(BYTES, GREY),
    "L*a*b*": tiff(BYTES[..., :3], LAB),
    "compression is ISO JBIG": tiff(indices(1), GREY, {files.COMPRESSION: [34661]}, bits=1),
    "60000 x 60000, past the limit": grey_tiff([b"x"], 60000, 60000, 8, {}),
    "far larger than it is": grey_tiff(
        [b"x"], 1, 1, 8, {files.TILE_WIDTH: [16384], files.TILE_HEIGHT: [16384]}
    ),
    "strip 1 is missing": grey_tiff([b"x", b""], 1, 2, 1, {files.ROWS_PER_STRIP: [1]}),
    "too many tags": tiff(BYTES[..., :3], RGB, dict.fromkeys(range(60000, 60100), bytes(8000))),
    "more data than its size": grey_tiff(
        [zlib.compress(b"x") + bytes(9999)] * 99, 1, 99, 8, {files.ROWS_PER_STRIP: [1]}
    ),
    "than its size has room for": grey_tiff([TALL_JPEG], 64, 8, 7, {}),
    "Corrupt JPEG data": with_stray_marker(FILES["tiff jpeg L"]),
    "TIFF picture cannot be read: it is damaged": grey_tiff([zlib.compress(bytes(50))], 10, 10, 8, {}),
    "compression 5 at 0 bits": bmp_of(saved(PICTURE), 37, 21, 0, compression=5),
    "of a palette of 8": bmp(indices(8), 8, palette=COLOURS[:8]),
    "bit masks are damaged": bmp(BYTES[..., :2], 16, masks=BGRA[:3]),
    "70000 x 70000, past the limit": bmp_of(b"\0\1", 70000, 70000, 8, compression=1, palette=COLOURS),
    "'BMW and other cars": b"BMW and other cars, in a list",
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_refusal_names_its_cause(daemon, words):
    assert words in refusal(daemon, REFUSED[words])


@pytest.mark.parametrize(
    "name", ["webp lossy", "webp lossless", "tiff RGB", "tiff tiff_lzw", "bmp RGB", "bmp rle8"]
)
def test_a_file_that_is_cut_short_is_refused(daemon, name):
    for size in np.linspace(20, len(FILES[name]) - 8, 12, dtype=int):
        assert "it is cut short" in refusal(daemon, FILES[name][:size]), size


def test_libtiff_prints_nothing(ulna, tmp_path):
    (tmp_path / "a.tif").write_bytes(tiff(BYTES[..., :3], RGB, {60000: [1], files.ORIENTATION: [99]}))
    model = ulna.model_file(echo(tensor("x", "UINT8", [1, 2, 2, 3])))
    done = ulna("run", model, "--input", tmp_path / "a.tif")
    assert (done.returncode, done.stderr) == (0, "")


IN_BASE64 = {"jpeg": saved(PICTURE, "JPEG"), "png": saved(PICTURE)} | {
    name: FILES[name]
    for name in ["webp lossy", "webp one pixel", "tiff RGB", "tiff big-endian", "tiff big", "bmp RGB"]
}


@pytest.mark.parametrize("name", IN_BASE64)
def test_base64_may_be_web_safe_and_unpadded(daemon, name):
    file = IN_BASE64[name]
    web_safe = base64.urlsafe_b64encode(file).decode()
    for text in (
        base64.b64encode(file).decode(),
        base64.encodebytes(file).decode(),
        web_safe,
        web_safe.rstrip("="),
    ):
        np.testing.assert_array_equal(seen(daemon, {"inputs": {"x": {"b64": text}}}), seen(daemon, file))


@pytest.mark.parametrize("start", ["_9j_", "/9j/", "SUkqAA", "TU0AKg", "Qk0", "UklGR"])
def test_an_id_is_not_taken_for_a_picture(daemon, start):
    text = start.ljust(64, "x")
    assert "a string came" in refusal(daemon, {"inputs": {"x": text}})
