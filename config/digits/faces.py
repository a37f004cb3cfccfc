"""The shapes of the digits: Debian's fonts, and displays drawn from random proportions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw, ImageFont, ImageOps

HEIGHT = 64

# Clones (DejaVu and Hack, say) stay on the same side of the split.
TRAINING_FONTS = {
    "3270": "3270*.ttf",
    "Andika": "Andika-*.ttf",
    "Cabin": "Cabin-*.otf",
    "Comfortaa": "Comfortaa-*.ttf",
    "DejaVu": "DejaVuS*.ttf",
    "DotGothic16": "DotGothic16*.ttf",
    "Fira Code": "FiraCode-*.ttf",
    "FreeFont": "Free[MS]*.ttf",
    "Gemunu Libre": "GemunuLibre-*.otf",
    "Hack": "Hack-*.ttf",
    "JetBrains Mono": "JetBrainsMono-*.ttf",
    "Jura": "Jura-*.otf",
    "Lato": "Lato-[BMRS]*.ttf",
    "Liberation": "Liberation*.ttf",
    "Nimbus Sans": "NimbusSans*.otf",
    "OCR-A": "OCRA*.ttf",
    "Open Sans": "OpenSans-*.ttf",
    "Roboto Condensed": "RobotoCondensed-*.ttf",
    "Routed Gothic": "routed-gothic*.ttf",
    "URW Bookman": "URWBookman-*.otf",
    "URW Gothic": "URWGothic-*.otf",
}
VALIDATION_FONTS = {
    "Karla": "Karla-[BMR]*.otf",
    "mononoki": "mononoki-*.ttf",
    "Manrope": "Manrope-[BMR]*.ttf",
}
TEST_FONTS = {
    "B612": "B612*.otf",
    "Caladea": "Caladea-*.ttf",
    "Cantarell": "Cantarell-[BR]*.otf",
    "DSEG7": "DSEG7[CM]*.ttf",
    "Inconsolata": "Inconsolata.?tf",
    "OCR-B": "OCRB.otf",
    "OSP-DIN": "OSP-DIN.ttf",
    "Play": "Play-*.ttf",
    "PT": "PT[CFMNSZ]*F.ttf",
}

# Makers disagree on the tails of 6, 7 and 9.
SEGMENTS = "abcdef bc abdeg abcdg bcfg acdfg acdefg/cdefg abc/abcf abcdefg abcdfg/abcfg"
# Seven rows of five dots, one base-32 character a row.
DOTS = (
    "EHJLPHE/EHHHHHE 4C4444E EH1248V/EH168GV V2421HE/EH161HE 26AIV22 VGU11HE 68GUHHE V124888 EHHEHHE EHHF12C"
)


@dataclass(frozen=True)
class Face:
    """Ten masks of one size. A display also has a ghost: all its elements, which show faintly when off."""

    digits: list[Image.Image]
    ghost: Image.Image | None = None


Family = Callable[[Random], Face]


@cache
def font_face(path: Path) -> Face:
    font = ImageFont.truetype(path, 2 * HEIGHT)
    boxes = [font.getbbox(digit, anchor="ms") for digit in "0123456789"]
    half_width = int(max(max(-box[0], box[2]) for box in boxes))
    top, bottom = int(min(box[1] for box in boxes)), int(max(box[3] for box in boxes))
    digits = []
    for digit in "0123456789":
        mask = Image.new("L", (2 * half_width, bottom - top))
        ImageDraw.Draw(mask).text((half_width, -top), digit, 255, font, anchor="ms")
        digits.append(ImageOps.scale(mask, HEIGHT / mask.height))
    return Face(digits, digits[8] if path.name.startswith("DSEG7") else None)


def font_family(root: Path, pattern: str) -> Family:
    paths = sorted(root.rglob(pattern))
    if not paths:
        raise SystemExit(f"no font matches {pattern} under {root}: install the packages in fonts.txt")
    return lambda rng: font_face(rng.choice(paths))


def pick_variants(table: str, rng: Random) -> list[str]:
    return [rng.choice(entry.split("/")) for entry in table.split()]


def seven_segment_face(rng: Random) -> Face:
    width, half = rng.randint(30, 42), rng.uniform(1.6, 5.5)
    gap, point = rng.uniform(-1, 2), half * rng.uniform(0.5, 1)
    left, right, top, middle, bottom = half, width - 1 - half, half, HEIGHT / 2, HEIGHT - 1 - half

    def bar(start: float, end: float, at: float) -> list[tuple[float, float]]:
        start, end = start + gap, end - gap
        edge = [start + point, end - point]
        return [
            (start, at),
            *((x, at - half) for x in edge),
            (end, at),
            *((x, at + half) for x in edge[::-1]),
        ]

    def post(start: float, end: float, at: float) -> list[tuple[float, float]]:
        return [(x, y) for y, x in bar(start, end, at)]

    outlines = {
        "a": bar(left, right, top),
        "b": post(top, middle, right),
        "c": post(middle, bottom, right),
        "d": bar(left, right, bottom),
        "e": post(middle, bottom, left),
        "f": post(top, middle, left),
        "g": bar(left, right, middle),
    }

    def draw(segments: str) -> Image.Image:
        mask = Image.new("L", (width, HEIGHT))
        for segment in segments:
            ImageDraw.Draw(mask).polygon(outlines[segment], 255)
        return mask

    digits = [draw(segments) for segments in pick_variants(SEGMENTS, rng)]
    return Face(digits, digits[8])


def dot_matrix_face(rng: Random) -> Face:
    pitch, size, is_round = HEIGHT // 7, rng.randint(6, 8), rng.random() < 0.4

    def draw(rows: str) -> Image.Image:
        mask = Image.new("L", (5 * pitch, HEIGHT))
        pen = ImageDraw.Draw(mask)
        dot = partial(pen.ellipse if is_round else pen.rectangle, fill=255)
        for y, row in enumerate(rows):
            for x in range(5):
                if int(row, 32) & (16 >> x):
                    dot((x * pitch, y * pitch, x * pitch + size, y * pitch + size))
        return mask

    return Face([draw(rows) for rows in pick_variants(DOTS, rng)], draw("V" * 7))


def training_families(root: Path) -> list[Family]:
    """Repeats set the mix: 21 parts fonts, 12 seven-segment, 2 dot-matrix."""
    fonts = [font_family(root, pattern) for pattern in TRAINING_FONTS.values()]
    return fonts + [seven_segment_face] * 12 + [dot_matrix_face] * 2
