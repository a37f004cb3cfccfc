"""Writers for the kinds of TIFF, BMP and WebP file that Pillow reads but does not write."""

import struct
import zlib

import numpy as np

SUBFILE_TYPE, WIDTH, HEIGHT, BITS, COMPRESSION, PHOTOMETRIC = 254, 256, 257, 258, 259, 262
STRIP_OFFSETS, ORIENTATION, SAMPLES, ROWS_PER_STRIP, STRIP_SIZES, PLANAR = 273, 274, 277, 278, 279, 284
COLOUR_MAP, TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_SIZES = 320, 322, 323, 324, 325
EXTRA_SAMPLES, SAMPLE_FORMAT, SUBSAMPLING = 338, 339, 530


def packed(row, bits):
    """Samples of up to 8 bits, from each byte's highest bit down."""
    return np.packbits(np.unpackbits(np.uint8(row).reshape(-1, 1), axis=1)[:, 8 - bits :]).tobytes()


def tiff_of(blocks, tags, order="<", big=False):
    """One page. Tags are lists of integers, or bytes. Blocks that are the same are stored once."""
    word = "Q" if big else "I"
    word_size = struct.calcsize(word)
    file = bytearray(2 * word_size)
    places = {}
    for block in blocks:
        if block not in places:
            places[block] = len(file)
            file += block + bytes(len(block) % 2)
    offsets, sizes = (TILE_OFFSETS, TILE_SIZES) if TILE_WIDTH in tags else (STRIP_OFFSETS, STRIP_SIZES)
    tags = {offsets: [places[block] for block in blocks], sizes: list(map(len, blocks))} | tags
    entries = b""
    for tag, value in sorted(tags.items()):
        kind, letter = (7, "B") if isinstance(value, bytes) else (3, "H") if max(value) < 65536 else (4, "I")
        data = value if kind == 7 else struct.pack(f"{order}{len(value)}{letter}", *value)
        if len(data) > word_size:
            if data not in places:
                places[data] = len(file)
                file += data
            data = struct.pack(order + word, places[data])
        entries += struct.pack(f"{order}HH{word}", tag, kind, len(value)) + data.ljust(word_size, b"\0")
    version = struct.pack(f"{order}3H", 43, 8, 0) if big else struct.pack(f"{order}H", 42)
    file[: 2 * word_size] = {"<": b"II", ">": b"MM"}[order] + version + struct.pack(order + word, len(file))
    return bytes(file) + struct.pack(order + ("Q" if big else "H"), len(tags)) + entries + bytes(word_size)


def tiff(samples, photometric, tags=None, *, bits=None, tile=None, planar=False, deflate=False, **file):
    samples = np.atleast_3d(samples)
    height, width, count = samples.shape
    bits = bits or 8 * samples.itemsize
    samples = samples.astype(samples.dtype.newbyteorder(file.get("order", "<")))
    columns, rows = tile or (width, 5)
    if tile:
        samples = np.pad(samples, [(0, -height % rows), (0, -width % columns), (0, 0)])
    blocks = [
        b"".join(
            packed(row, bits) if bits < 8 else row.tobytes() for row in plane[y : y + rows, x : x + columns]
        )
        for plane in (np.split(samples, count, axis=2) if planar else [samples])
        for y in range(0, height, rows)
        for x in range(0, width, columns)
    ]
    own = {
        WIDTH: [width],
        HEIGHT: [height],
        BITS: [bits] * count,
        SAMPLES: [count],
        PHOTOMETRIC: [photometric],
    }
    own |= {COMPRESSION: [8 if deflate else 1], PLANAR: [2 if planar else 1]}
    own |= {TILE_WIDTH: [columns], TILE_HEIGHT: [rows]} if tile else {ROWS_PER_STRIP: [rows]}
    return tiff_of(list(map(zlib.compress, blocks)) if deflate else blocks, own | (tags or {}), **file)


def bmp_of(data, width, height, bits, *, header=40, compression=0, masks=(), palette=()):
    if header == 12:
        info = struct.pack("<I4H", header, width, height, 1, bits)
    else:
        info = struct.pack("<IiiHH6I", header, width, height, 1, bits, compression, 0, 0, 0, len(palette), 0)
        info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0")
    info += b"".join(bytes(colour[::-1]).ljust(3 if header == 12 else 4, b"\0") for colour in palette)
    return b"BM" + struct.pack("<3I", 14 + len(info) + len(data), 0, 14 + len(info)) + info + data


def bmp(pixels, bits, *, top_down=False, masks=(), **more):
    """`pixels` are indices, or the bytes of each pixel."""
    height, width = pixels.shape[:2]
    rows = [packed(row, min(bits, 8)) for row in (pixels if top_down else pixels[::-1])]
    data = b"".join(row + bytes(-len(row) % 4) for row in rows)
    return bmp_of(
        data, width, -height if top_down else height, bits, compression=3 if masks else 0, masks=masks, **more
    )


def webp_with_groups(side, groups, *, as_alpha_of=None):
    """A lossless picture, or a lossy one's alpha, that declares so many groups of prefix codes."""

    def field(value, count):
        return f"{value:0{count}b}"[::-1]

    def group(green=0, red=0):
        return "".join("101" + field(symbol, 8) if symbol else "1000" for symbol in (green, red, 0, 0, 0))

    def chunk(kind, data):
        return kind + struct.pack("<I", len(data)) + data + bytes(len(data) % 2)

    # No transform, no cache, and an entropy image of 4 x 4 blocks without a cache, all of the last group.
    bits = "001" + field(0, 3) + "0" + group((groups - 1) % 256, (groups - 1) // 256) + group() * groups
    stream = np.packbits(np.frombuffer(bits.encode(), np.uint8) & 1, bitorder="little").tobytes() + bytes(4)
    if as_alpha_of:
        canvas = b"\x10\0\0\0" + (side - 1).to_bytes(3, "little") * 2
        chunks = chunk(b"VP8X", canvas) + chunk(b"ALPH", b"\1" + stream) + as_alpha_of[12:]
    else:
        chunks = chunk(b"VP8L", b"\x2f" + struct.pack("<I", (side - 1) << 14 | (side - 1)) + stream)
    return chunk(b"RIFF", b"WEBP" + chunks)
