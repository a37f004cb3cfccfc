#include "server/codec/png.h"

#include <errno.h>
#include <spng.h>

#include "engine/graph/memory.h"
#include "server/codec/picture_format.h"

enum { MAX_METADATA_BYTES = 16 << 20 }; /* text and colour profiles, once inflated */

/* Where zlib lacks memory, libspng blames the stream. So errno is cleared before it is called. */
static ulna_status status_of(int code, ulna_error *err)
{
    if (code == SPNG_OK)
        return ULNA_OK;
    if (code == SPNG_EMEM || errno == ENOMEM)
        return ulna_no_memory(err);
    return ulna_fail(err, ULNA_INVALID, "%s", code == SPNG_IO_EOF ? "it is cut short" : spng_strerror(code));
}

static int start_reading(spng_ctx *png, ulna_bytes file)
{
    errno = 0;
    const int code = png ? spng_set_chunk_limits(png, MAX_METADATA_BYTES, MAX_METADATA_BYTES) : SPNG_EMEM;
    return code ? code : spng_set_png_buffer(png, file.at, file.size);
}

static ulna_status open_png(ulna_picture *picture, ulna_error *err)
{
    spng_ctx *png = spng_ctx_new(0);
    struct spng_ihdr header = {0};
    struct spng_exif exif;
    int code = start_reading(png, picture->file);
    if (!code)
        code = spng_get_ihdr(png, &header);
    if (!code) {
        picture->width = header.width;
        picture->height = header.height;
        picture->working_bytes =
            (uint64_t)header.width * 3 * sizeof(uint64_t); /* three rows at the deepest */
        const int found = spng_get_exif(png, &exif);
        if (found == SPNG_EMEM ||
            (found == SPNG_OK && ulna_exif_orientation((ulna_bytes){(const uint8_t *)exif.data, exif.length},
                                                       &picture->orientation, err)))
            code = SPNG_EMEM;
    }
    spng_ctx_free(png);
    return status_of(code, err);
}

static size_t count_channels(const ulna_picture *picture, bool grey_will_do)
{
    (void)picture;
    (void)grey_will_do;
    return 3;
}

static ulna_status decode_png(const ulna_picture *picture, ulna_pixels *pixels, ulna_error *err)
{
    spng_ctx *png = spng_ctx_new(0);
    int code = start_reading(png, picture->file);
    if (!code)
        code = spng_decode_image(png, pixels->data, pixels->width * pixels->height * 3, SPNG_FMT_RGB8, 0);
    spng_ctx_free(png);
    return status_of(code, err);
}

const ulna_picture_format ulna_png_format = {"PNG",    "\x89PNG\r\n\x1a\n", 1,
                                             open_png, decode_png,          count_channels};

static int append(spng_ctx *png, void *buffer, void *bytes, size_t size)
{
    (void)png;
    ulna_buffer_add(buffer, bytes, size);
    return 0;
}

static int start_writing(spng_ctx *png, ulna_buffer *out, size_t width, size_t height)
{
    struct spng_ihdr header = {(uint32_t)width, (uint32_t)height, 8, SPNG_COLOR_TYPE_INDEXED};
    struct spng_plte palette = {.n_entries = 256};
    struct spng_trns transparency = {.n_type3_entries = 1};
    for (unsigned i = 0; i < palette.n_entries; i++) {
        for (unsigned bits = i, level = 0x80; bits; bits >>= 3, level >>= 1) {
            palette.entries[i].red |= bits & 1 ? level : 0;
            palette.entries[i].green |= bits & 2 ? level : 0;
            palette.entries[i].blue |= bits & 4 ? level : 0;
        }
    }
    errno = 0;
    int code = spng_set_png_stream(png, append, out);
    code = code ? code : spng_set_ihdr(png, &header);
    code = code ? code : spng_set_plte(png, &palette);
    code = code ? code : spng_set_trns(png, &transparency);
    code = code ? code : spng_set_option(png, SPNG_IMG_COMPRESSION_LEVEL, 3);
    return code ? code
                : spng_encode_image(png, NULL, 0, SPNG_FMT_PNG,
                                    SPNG_ENCODE_PROGRESSIVE | SPNG_ENCODE_FINALIZE);
}

ulna_status ulna_png_write_indexed(ulna_buffer *out, size_t width, size_t height, ulna_row_maker *make_row,
                                   void *context, ulna_error *err)
{
    spng_ctx *png = spng_ctx_new(SPNG_CTX_ENCODER);
    uint8_t *row = ulna_malloc(width);
    int code = png && row ? start_writing(png, out, width, height) : SPNG_EMEM;
    for (size_t y = 0; y < height && !code; y++) {
        make_row(context, y, row);
        code = spng_encode_row(png, row, width);
    }
    ulna_free(row);
    spng_ctx_free(png);
    return code == SPNG_EOI ? ulna_buffer_status(out, err) : status_of(code, err);
}
