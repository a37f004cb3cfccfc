/* libtiff decodes the first page, a block at a time: a block is a strip or a tile. Its own conversion to RGBA
 * has only 8 bits, and reads few kinds of samples, so it serves for YCbCr alone. */
#include <string.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "engine/media/formats/tiff_samples.h"
#include "engine/media/picture_format.h"
#include "engine/media/picture_samples.h"

enum {
    MAX_THUMBNAILS = 32,
    TILE_SLACK = 16 << 20,     /* bytes by which the tiles of a small picture may exceed it */
    CODEC_BYTES = 1 << 20,     /* a codec's tables */
    MAX_FIRST_TABLE = 8 << 20, /* libtiff first makes room for the offsets of up to a million blocks */
};

typedef struct {
    ulna_tiff_samples samples;
    uint32_t width, height, block_width, block_height, block_count;
    uint16_t compression;
    bool is_tiled, needs_rgba; /* YCbCr that the JPEG codec does not convert */
    uint64_t row_size;         /* of a block, in one plane */
    uint64_t decoded_size;     /* of all blocks */
} page;

static bool is_tiff(ulna_bytes file)
{
    static const char signatures[][5] = {"II*\0", "MM\0*", "II+\0", "MM\0+"}; /* the last two are BigTIFF's */
    for (size_t i = 0; i < ULNA_COUNT(signatures); i++)
        if (file.size >= 4 && memcmp(file.at, signatures[i], 4) == 0)
            return true;
    return false;
}

/* What a codec allocates for a block, besides its compressed bytes. Zstandard and LZMA may ask for a longer
 * window, but use no more of it than they decode. False for codecs whose use of memory has no such bound. */
static bool codec_memory(const page *self, uint64_t *bytes)
{
    *bytes = CODEC_BYTES;
    switch (self->compression) {
    case COMPRESSION_NONE:
    case COMPRESSION_PACKBITS:
    case COMPRESSION_LZW:
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE:
        return true;
    case COMPRESSION_CCITTRLE:
    case COMPRESSION_CCITTRLEW:
    case COMPRESSION_CCITTFAX3:
    case COMPRESSION_CCITTFAX4:
        *bytes += (uint64_t)self->block_width * 5 * sizeof(uint32_t); /* the runs of two rows */
        return true;
    case COMPRESSION_ZSTD:
    case COMPRESSION_LZMA:
        *bytes += self->row_size * self->block_height;
        return true;
    case COMPRESSION_JPEG: /* all the coefficients, should it be progressive */
        *bytes += (self->block_width + UINT64_C(32)) * (self->block_height + UINT64_C(64)) *
                  self->samples.count * sizeof(int16_t);
        return true;
    default:
        return false;
    }
}

static ulna_status read_blocks_layout(TIFF *tiff, page *self, ulna_error *err)
{
    self->is_tiled = TIFFIsTiled(tiff);
    if (self->is_tiled) {
        TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &self->block_width);
        TIFFGetField(tiff, TIFFTAG_TILELENGTH, &self->block_height);
    } else {
        TIFFGetFieldDefaulted(tiff, TIFFTAG_ROWSPERSTRIP, &self->block_height);
        self->block_width = self->width;
        self->block_height = ULNA_MIN(self->block_height, self->height);
    }
    if (!self->width || !self->height || !self->block_width || !self->block_height)
        return ulna_fail(err, ULNA_INVALID, "it has no pixels");
    const ulna_tiff_samples *samples = &self->samples;
    self->block_count = self->is_tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    self->row_size =
        ((uint64_t)self->block_width * (samples->count / samples->planes) * samples->bits + 7) / 8;
    /* Floats, as the sizes have not met the limit on pixels yet. */
    const double decoded = (double)self->row_size * self->block_height * self->block_count;
    const double needed =
        (double)self->height * samples->count * ((double)self->width * samples->bits / 8 + 1);
    if (decoded > 4 * needed + TILE_SLACK)
        return ulna_fail(err, ULNA_INVALID, "its tiles of %u x %u are far larger than it is",
                         (unsigned)self->block_width, (unsigned)self->block_height);
    self->decoded_size = self->row_size * self->block_height * self->block_count;
    return ULNA_OK;
}

static ulna_status read_page(const ulna_tiff_file *file, page *self, ulna_error *err)
{
    TIFF *tiff = file->tiff;
    uint32_t depth = 0;
    uint64_t codec_bytes;
    *self = (page){0};
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &self->width);
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &self->height);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_IMAGEDEPTH, &depth);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_COMPRESSION, &self->compression);
    if (depth > 1)
        return ulna_fail(err, ULNA_UNSUPPORTED, "it is a volume of %u slices, expected one", (unsigned)depth);
    ULNA_TRY(ulna_tiff_samples_read(file, &self->samples, err));
    ULNA_TRY(read_blocks_layout(tiff, self, err));
    if (!codec_memory(self, &codec_bytes)) {
        const TIFFCodec *codec = TIFFFindCODEC(self->compression);
        return ulna_fail(
            err, ULNA_UNSUPPORTED,
            "its compression is %s (%u), expected none, LZW, Deflate, PackBits, JPEG, CCITT, LZMA or "
            "Zstandard",
            codec ? codec->name : "unknown", self->compression);
    }
    self->needs_rgba = self->samples.photometric == PHOTOMETRIC_YCBCR && self->samples.colours == 3 &&
                       (self->compression != COMPRESSION_JPEG || self->samples.planes > 1);
    return ULNA_OK;
}

static uint64_t working_bytes_of(const page *self, size_t file_size)
{
    uint64_t codec_bytes;
    codec_memory(self, &codec_bytes);
    /* libtiff's YCbCr pads a block to its chroma samples, which cover up to 4 x 4 pixels. */
    const uint64_t block = (self->row_size + 12) * (self->block_height + UINT64_C(4)) * self->samples.planes;
    const bool copies_block = self->compression != COMPRESSION_NONE || self->needs_rgba;
    const uint64_t table = (uint64_t)self->block_count * 2 * sizeof(uint64_t);
    return ULNA_TIFF_TAG_MEMORY + table + codec_bytes + block + (copies_block ? file_size : 0);
}

static bool is_thumbnail(TIFF *tiff)
{
    uint32_t type = 0;
    return TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &type) && (type & FILETYPE_REDUCEDIMAGE);
}

static ulna_status check_pages(ulna_tiff_file *file, ulna_error *err)
{
    uint16_t count = 0;
    uint64_t *offsets;
    const bool has_more =
        !TIFFLastDirectory(file->tiff) || TIFFGetField(file->tiff, TIFFTAG_SUBIFD, &count, &offsets);
    if (is_thumbnail(file->tiff) && has_more)
        return ulna_fail(err, ULNA_UNSUPPORTED,
                         "its first page is only a thumbnail, as in a camera's raw file");
    for (size_t i = 0; !TIFFLastDirectory(file->tiff); i++) {
        ULNA_TRY(ulna_tiff_file_next_page(file));
        if (!is_thumbnail(file->tiff) || i == MAX_THUMBNAILS)
            return ulna_fail(err, ULNA_UNSUPPORTED, "it has several pages, expected one");
    }
    return ULNA_OK;
}

static ulna_status describe(ulna_tiff_file *file, ulna_picture *picture, ulna_error *err)
{
    page first;
    uint16_t orientation = 0;
    ULNA_TRY(read_page(file, &first, err));
    TIFFGetField(file->tiff, TIFFTAG_ORIENTATION, &orientation);
    picture->width = first.width;
    picture->height = first.height;
    picture->orientation = ulna_orientation_of_tag(orientation);
    picture->components = first.needs_rgba ? 4 : (int)first.samples.channels;
    picture->has_16_bits = first.samples.bits == 16;
    picture->working_bytes = working_bytes_of(&first, picture->file.size);
    return check_pages(file, err);
}

static ulna_status open_tiff(ulna_picture *picture, ulna_error *err)
{
    /* The largest allocations are a table of offsets and one of sizes, which some pages need at once. An
     * entry of each takes 8 bytes, and the two at least 4 in the file. */
    const size_t table = (size_t)ULNA_MIN(2 * (uint64_t)picture->file.size + UINT16_MAX, MAX_FIRST_TABLE);
    const size_t reserved = ULNA_TIFF_TAG_MEMORY + 2 * table;
    if (!ulna_memory_reserve(reserved))
        return ulna_no_memory(err);
    ulna_tiff_file file;
    ulna_status status = ulna_tiff_file_open(picture->file, table, &file, err);
    if (status == ULNA_OK)
        status = describe(&file, picture, err);
    ulna_tiff_file_close(&file);
    ulna_memory_unreserve(reserved);
    return status;
}

/* libtiff lets the JPEG of the last strip be of any height, and libjpeg would make room for all of it. */
static ulna_status check_jpeg(const page *self, ulna_bytes block, ulna_error *err)
{
    uint64_t codec_bytes;
    ulna_picture jpeg = {.file = block};
    codec_memory(self, &codec_bytes);
    ULNA_TRY(ulna_jpeg_format.open(&jpeg, err));
    return jpeg.working_bytes <= codec_bytes
               ? ULNA_OK
               : ulna_fail(err, ULNA_INVALID, "it holds more data than its size has room for");
}

/* Blocks may share their bytes, so that a small file would be read over and over. */
static ulna_status check_blocks(ulna_tiff_file *file, const page *self, ulna_error *err)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < self->block_count; i++) {
        const uint64_t offset = TIFFGetStrileOffset(file->tiff, i),
                       size = TIFFGetStrileByteCount(file->tiff, i);
        ULNA_TRY(file->status);
        if (!offset || !size)
            return ulna_fail(err, ULNA_INVALID, "its %s %u is missing", self->is_tiled ? "tile" : "strip",
                             (unsigned)i);
        if (offset >= file->bytes.size)
            return ulna_fail(err, ULNA_INVALID, "it is cut short");
        const ulna_bytes block = {file->bytes.at + offset, (size_t)ULNA_MIN(size, file->bytes.size - offset)};
        if (self->compression == COMPRESSION_NONE && !self->needs_rgba)
            continue; /* libtiff reads just the pixels, whatever the size says */
        if (block.size < size)
            return ulna_fail(err, ULNA_INVALID, "it is cut short");
        total += size;
        if (total > file->bytes.size + 2 * self->decoded_size)
            return ulna_fail(err, ULNA_INVALID, "it holds more data than its size has room for");
        if (self->compression == COMPRESSION_JPEG)
            ULNA_TRY(check_jpeg(self, block, err));
    }
    return ULNA_OK;
}

static ulna_status read_block(ulna_tiff_file *file, const page *self, uint32_t x, uint32_t y, uint8_t *planes,
                              const ulna_pixels *pixels)
{
    TIFF *tiff = file->tiff;
    const size_t rows = ULNA_MIN(self->block_height, self->height - y), row_size = (size_t)self->row_size;
    const size_t plane_size = row_size * (self->is_tiled ? self->block_height : rows);
    for (size_t plane = 0; plane < self->samples.planes; plane++) {
        uint8_t *to = planes + plane * plane_size;
        const tmsize_t size = (tmsize_t)plane_size;
        const tmsize_t decoded =
            self->is_tiled
                ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, y, 0, (uint16_t)plane), to, size)
                : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, (uint16_t)plane), to, size);
        ULNA_TRY(ulna_tiff_file_check(file, decoded == size));
    }
    for (size_t row = 0; row < rows; row++)
        ulna_tiff_samples_convert(&self->samples, planes + row * row_size, plane_size,
                                  ULNA_MIN(self->block_width, self->width - x), pixels,
                                  (y + row) * pixels->width + x);
    return ULNA_OK;
}

static ulna_status read_blocks(ulna_tiff_file *file, const page *self, const ulna_pixels *pixels,
                               ulna_error *err)
{
    if (self->compression == COMPRESSION_JPEG && self->samples.photometric == PHOTOMETRIC_YCBCR &&
        self->samples.colours == 3)
        TIFFSetField(file->tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    const size_t size = (size_t)self->row_size * self->block_height * self->samples.planes;
    uint8_t *planes =
        _TIFFmalloc((tmsize_t)size); /* not ulna_malloc: working_bytes has reserved it already */
    if (!planes)
        return ulna_no_memory(err);
    memset(planes, 0, size); /* a codec that stops early in silence must not show what the memory held */
    ulna_status status = ULNA_OK;
    for (uint64_t y = 0; status == ULNA_OK && y < self->height; y += self->block_height)
        for (uint64_t x = 0; status == ULNA_OK && x < self->width; x += self->block_width)
            status = read_block(file, self, (uint32_t)x, (uint32_t)y, planes, pixels);
    _TIFFfree(planes);
    return status;
}

static ulna_status read_as_rgba(ulna_tiff_file *file, const ulna_pixels *pixels, ulna_error *err)
{
    enum { STOP_ON_ERROR = 1 };
    char message[1024] = "";
    TIFFRGBAImage image;
    if (!TIFFRGBAImageBegin(&image, file->tiff, STOP_ON_ERROR, message)) {
        ULNA_TRY(file->status);
        return ulna_fail(err, ULNA_UNSUPPORTED, "its kind of YCbCr is not supported: %s", message);
    }
    image.req_orientation = image.orientation; /* as stored */
    const bool has_succeeded = TIFFRGBAImageGet(&image, (uint32_t *)pixels->data, image.width, image.height);
    TIFFRGBAImageEnd(&image);
    return ulna_tiff_file_check(file, has_succeeded);
}

static ulna_status read_pixels(ulna_tiff_file *file, const ulna_picture *picture, const ulna_pixels *pixels,
                               ulna_error *err)
{
    page first;
    ULNA_TRY(read_page(file, &first, err));
    /* With other limits on its memory, libtiff may have read the tags differently this time. */
    const size_t channels = first.needs_rgba ? 4 : first.samples.channels;
    if (first.width != pixels->width || first.height != pixels->height || channels != pixels->channels ||
        (first.samples.bits == 16) != picture->has_16_bits)
        return ulna_fail(err, ULNA_INVALID, "its tags are damaged");
    file->reads_pixels = true;
    ULNA_TRY(check_blocks(file, &first, err));
    return first.needs_rgba ? read_as_rgba(file, pixels, err) : read_blocks(file, &first, pixels, err);
}

static ulna_status decode_tiff(const ulna_picture *picture, ulna_picture_need need, ulna_pixels *pixels,
                               ulna_error *err)
{
    ulna_tiff_file file;
    ulna_status status = ulna_tiff_file_open(picture->file, (size_t)picture->working_bytes, &file, err);
    if (status == ULNA_OK)
        status = read_pixels(&file, picture, pixels, err);
    ulna_tiff_file_close(&file);
    if (status == ULNA_OK)
        ulna_pixels_blend(pixels, need.background);
    return status;
}

const ulna_picture_format ulna_tiff_format = {
    .name = "TIFF", .recognizes = is_tiff, .min_size = 64, .open = open_tiff, .decode = decode_tiff};
