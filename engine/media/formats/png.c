/* libpng decodes. The chunks are walked here, as it reaches an orientation behind the pixels only by
 * inflating them, and opening must be quick. Text and colour profiles are never inflated. */
#include <string.h>
#include <zlib.h>

#include "engine/base/text.h"
#include "engine/media/picture_format.h"
#include "engine/media/picture_samples.h"
#include "engine/media/png_calls.h"

enum {
    SIGNATURE_SIZE = 8,
    CHUNK_FRAME_SIZE = 12, /* a length and a type before the data, and a checksum after it */
    HEADER_SIZE = 13,
    MAX_SURPLUS = 64 << 10, /* compressed bytes after the last pixel */
};

typedef struct {
    const uint8_t *type;
    ulna_bytes data;
} chunk;

static bool is_png(ulna_bytes file)
{
    return ulna_bytes_start_with(file, "\x89PNG\r\n\x1a\n");
}

static bool has_type(const chunk *found, const char *type)
{
    return memcmp(found->type, type, 4) == 0;
}

/* False at the end chunk, and where the file ends or is cut short. */
static bool next_chunk(ulna_bytes file, size_t *offset, chunk *found)
{
    const uint8_t *at = file.at + *offset;
    const size_t left = file.size - *offset;
    if (left < CHUNK_FRAME_SIZE || png_get_uint_32(at) > left - CHUNK_FRAME_SIZE)
        return false;
    *found = (chunk){at + 4, {at + 8, png_get_uint_32(at)}};
    *offset += CHUNK_FRAME_SIZE + found->data.size;
    return !has_type(found, "IEND");
}

static bool is_intact(const chunk *found)
{
    return crc32_z(0, found->type, 4 + found->data.size) ==
           png_get_uint_32(found->data.at + found->data.size);
}

static ulna_status open_png(ulna_picture *picture, ulna_error *err)
{
    size_t offset = SIGNATURE_SIZE;
    chunk found;
    if (!next_chunk(picture->file, &offset, &found))
        return ulna_fail(err, ULNA_INVALID, "it is cut short");
    if (!has_type(&found, "IHDR") || found.data.size != HEADER_SIZE || !is_intact(&found))
        return ulna_fail(err, ULNA_INVALID, "its header is damaged");
    picture->width = png_get_uint_32(found.data.at);
    picture->height = png_get_uint_32(found.data.at + 4);
    if (!picture->width || !picture->height)
        return ulna_fail(err, ULNA_INVALID, "it has no pixels");
    picture->working_bytes = (uint64_t)picture->width * 3 * sizeof(uint64_t); /* three rows at the deepest */
    const uint8_t depth = found.data.at[8], color_type = found.data.at[9];
    bool has_alpha = color_type & PNG_COLOR_MASK_ALPHA;
    ulna_bytes exif = {0};
    while (next_chunk(picture->file, &offset, &found)) {
        has_alpha |= has_type(&found, "tRNS");
        if (has_type(&found, "eXIf") && !exif.size)
            exif = found.data;
    }
    picture->components = has_alpha ? 4 : color_type & PNG_COLOR_MASK_COLOR ? 3 : 1;
    picture->has_16_bits = depth == 16;
    return exif.size ? ulna_exif_orientation(exif, &picture->orientation, err) : ULNA_OK;
}

/* libpng would go on without these two, which change what the picture shows. */
static ulna_status check_optional_chunks(ulna_bytes file, ulna_error *err)
{
    chunk found;
    for (size_t offset = SIGNATURE_SIZE; next_chunk(file, &offset, &found);)
        if ((has_type(&found, "tRNS") || has_type(&found, "eXIf")) && !is_intact(&found))
            return ulna_fail(err, ULNA_INVALID, "its %.4s chunk is damaged", (const char *)found.type);
    return ULNA_OK;
}

typedef struct {
    ulna_bytes rest; /* of the file */
    size_t surplus;
    const ulna_pixels *pixels;
} reader;

static void read_bytes(png_structp png, png_bytep to, size_t size)
{
    reader *self = png_get_io_ptr(png);
    if (size > self->rest.size)
        png_error(png, "it is cut short");
    /* To reach the checksum, libpng inflates all that follows the last pixel, which may be gigabytes. */
    if (png_get_current_row_number(png) >= self->pixels->height ||
        png_get_current_pass_number(png) >= PNG_INTERLACE_ADAM7_PASSES)
        self->surplus += size;
    if (self->surplus > MAX_SURPLUS)
        png_error(png, "it holds more data than its size has room for");
    memcpy(to, self->rest.at, size);
    self->rest = (ulna_bytes){self->rest.at + size, self->rest.size - size};
}

static void read_pixels(png_structp png, png_infop info, void *context)
{
    reader *self = context;
    const ulna_pixels *pixels = self->pixels;
    png_set_read_fn(png, self, read_bytes);
    /* This skips every chunk but IHDR, PLTE, tRNS, IDAT and IEND, so their sizes need no limit. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_chunk_malloc_max(png, 0);
    png_read_info(png, info);
    png_set_expand(png);
    if (!pixels->has_16_bits)
        png_set_scale_16(png);
    else if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_swap(png);
    if (pixels->channels > 1)
        png_set_gray_to_rgb(png);
    if (pixels->channels == 4) /* for a tRNS chunk that libpng finds invalid */
        png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    const size_t stride = pixels->width * pixels->channels * ulna_sample_size(pixels);
    if (png_get_rowbytes(png, info) != stride)
        png_error(png, "its header is damaged");
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < pixels->height; y++)
            png_read_row(png, pixels->data + y * stride, NULL);
}

static ulna_status decode_png(const ulna_picture *picture, ulna_picture_need need, ulna_pixels *pixels,
                              ulna_error *err)
{
    reader self = {.rest = picture->file, .pixels = pixels};
    ULNA_TRY(check_optional_chunks(picture->file, err));
    ULNA_TRY(ulna_png_run(ULNA_PNG_READ, read_pixels, &self, err));
    ulna_pixels_blend(pixels, need.background);
    return ULNA_OK;
}

const ulna_picture_format ulna_png_format = {
    .name = "PNG", .recognizes = is_png, .min_size = SIGNATURE_SIZE, .open = open_png, .decode = decode_png};
