"""Renders what a camera would see of one digit on a meter. Run it to rewrite samples/."""

import argparse
import io
import math
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
from faces import HEIGHT, TEST_FONTS, Face, Family, dot_matrix_face, font_family, seven_segment_face
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageOps

SIDE = 32
PANEL = 3 * HEIGHT
Pixels = NDArray[np.uint8]


def draw_panel(face: Face, digit: int, rng: Random) -> Image.Image:
    """The ink of a meter's front, with the digit's cell near the centre."""
    panel = Image.new("L", (PANEL, PANEL))
    pen = ImageDraw.Draw(panel)
    width = face.digits[0].width
    left, top = (PANEL - width) // 2, (PANEL - HEIGHT) // 2
    spacing = rng.randint(6, 26)
    is_drum = face.ghost is None and rng.random() < 0.55
    ghost_level = rng.choice([0, rng.randint(8, 65)])

    for column in (-1, 0, 1) if rng.random() < 0.5 else (0,):
        x, shown = left + column * (width + spacing), rng.randrange(10) if column else digit
        if face.ghost is not None:
            panel.paste(ghost_level, (x, top), face.ghost)
            if rng.random() < 0.15:
                pen.ellipse((x + width + 1, top + HEIGHT - 7, x + width + 8, top + HEIGHT), 255)
        pitch = round(HEIGHT * rng.triangular(1.08, 1.45, 1.1))
        roll = round(HEIGHT * rng.uniform(-0.25, 0.25)) if is_drum else 0
        for row in (-1, 0, 1) if is_drum else (0,):
            panel.paste(255, (x, top + roll + row * pitch), face.digits[(shown + row) % 10])

    if rng.random() < (0.6 if is_drum else 0.15):
        x, y = left - rng.randint(7, 20), top - rng.randint(8, 24)
        rim = rng.randint(2, 16)
        window = (x - rim, y - rim, PANEL - x + rim, PANEL - y + rim)
        pen.rectangle(window, outline=rng.randint(40, 255), width=rim)
    return panel


def crop(panel: Image.Image, face: Face, digit: int, rng: Random) -> Image.Image:
    """A tilted, slanted, tight or loose view of the digit, 16 to 128 pixels high."""
    cell_width = face.digits[0].width
    left, _, right, _ = face.digits[digit].getbbox() or (0, 0, cell_width, HEIGHT)
    if rng.random() < 0.7:
        left, right = 0, cell_width
    slant = rng.uniform(-0.05, 0.2) if face.ghost is not None else rng.gauss(0, 0.04)
    tilt = math.radians(rng.triangular(-10, 10))

    content = max(right - left, 0.25 * HEIGHT) + abs(slant) * HEIGHT
    height = HEIGHT * rng.triangular(1, 2, 1.15)
    width = content * rng.triangular(1, 1.9, 1.1) if rng.random() < 0.75 else height * rng.uniform(0.8, 1.35)
    centre_x = (PANEL - cell_width + left + right) / 2 + rng.triangular(-0.4, 0.4) * min(
        width - content + 4, 30
    )
    centre_y = PANEL / 2 + rng.triangular(-0.4, 0.4) * (height - HEIGHT + 4)

    size = round(width * rng.uniform(0.85, 1.15)), round(height)
    step_x, step_y = width / size[0], height / size[1]
    a, b = step_x * math.cos(tilt), step_y * (slant - math.sin(tilt))
    d, e = step_x * math.sin(tilt), step_y * math.cos(tilt)
    c, f = centre_x - (a * size[0] + b * size[1]) / 2, centre_y - (d * size[0] + e * size[1]) / 2
    view = panel.transform(size, Image.Transform.AFFINE, (a, b, c, d, e, f), Image.Resampling.BILINEAR)
    return ImageOps.scale(view, 2 ** rng.uniform(4, 7) / view.height, Image.Resampling.BILINEAR)


def photograph(ink: Image.Image, rng: Random) -> Image.Image:
    """Adds focus, contrast of either sign, uneven light, glare, sensor noise and compression."""
    blurred = ink.filter(ImageFilter.GaussianBlur(ink.height * rng.triangular(0, 0.035, 0)))
    light = np.asarray(blurred, np.float32) / 255
    if rng.random() < 0.5:
        light = 1 - light
    contrast = rng.uniform(35, 255)
    light = rng.uniform(0, 255 - contrast) + contrast * light

    x = np.linspace(-1, 1, ink.width, dtype=np.float32)
    y = np.linspace(-1, 1, ink.height, dtype=np.float32)[:, None]
    light *= 1 + rng.gauss(0, 0.08) * x + rng.gauss(0, 0.08) * y - rng.triangular(0, 0.3, 0) * y**2
    if rng.random() < 0.3:
        across, down = ((axis - rng.uniform(-1, 1)) / rng.uniform(0.15, 1.2) for axis in (x, y))
        light += (255 - light) * rng.uniform(0.2, 0.8) * np.exp(-(across**2) - down**2)
    noise = np.random.default_rng(rng.getrandbits(64)).standard_normal(light.shape, np.float32)
    light += noise * min(contrast, 130) * rng.triangular(0, 0.12, 0)

    picture = Image.fromarray(light.clip(0, 255).astype(np.uint8))
    if rng.random() < 0.5:
        return picture
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=rng.randint(25, 90))
    return Image.open(jpeg)


def render(face: Face, digit: int, rng: Random) -> Image.Image:
    return photograph(crop(draw_panel(face, digit, rng), face, digit, rng), rng)


def model_input(picture: Image.Image) -> Pixels:
    """What the server does: BT.601 luma, then a bilinear stretch. Pillow's resize() would antialias."""
    grey = picture.convert("L").convert("F")
    small = grey.transform(
        (SIDE, SIDE), Image.Transform.EXTENT, (0, 0, *grey.size), Image.Resampling.BILINEAR
    )
    return np.asarray(small).round().astype(np.uint8)[..., None]


def dataset(families: Sequence[Family], count: int, seed: str) -> tuple[Pixels, Pixels]:
    """Model inputs and their digits, evenly many of each."""
    rng = Random(seed)
    pictures = np.empty((count, SIDE, SIDE, 1), np.uint8)
    for index in range(count):
        if index % 10 == 0:
            face = rng.choice(families)(rng)
        pictures[index] = model_input(render(face, index % 10, rng))
    return pictures, (np.arange(count) % 10).astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fonts", type=Path, default=Path("/usr/share/fonts"), help="where the fonts are")
    fonts = parser.parse_args().fonts
    samples: dict[str, tuple[Family, int, str, str]] = {
        "7.png": (seven_segment_face, 27, "#101810", "#c8dcb4"),
        "2-led.jpg": (font_family(fonts, TEST_FONTS["DSEG7"]), 320, "#100000", "#ff5030"),
        "4-drum.jpg": (font_family(fonts, TEST_FONTS["OSP-DIN"]), 34, "black", "ivory"),
        "5-dots.png": (dot_matrix_face, 204, "#001060", "#e0f0ff"),
    }
    for name, (family, seed, dark, bright) in samples.items():
        rng = Random(seed)
        picture = ImageOps.colorize(render(family(rng), int(name[0]), rng), dark, bright)
        picture.save(Path(__file__).parent / "samples" / name)


if __name__ == "__main__":
    main()
