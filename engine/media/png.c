#include "engine/media/png.h"

#include "engine/base/memory.h"
#include "engine/media/png_calls.h"

typedef struct {
    ulna_buffer *out;
    size_t width, height;
    ulna_row_maker *make_row;
    const void *context;
    uint8_t *row;
    const uint8_t *rgb; /* instead of those three */
} writer;

static void append(png_structp png, png_bytep bytes, size_t size)
{
    ulna_buffer_add(png_get_io_ptr(png), bytes, size);
}

static void flush_nothing(png_structp png)
{
    (void)png;
}

static void set_palette(png_structp png, png_infop info)
{
    png_color palette[PNG_MAX_PALETTE_LENGTH] = {0};
    for (unsigned i = 0; i < PNG_MAX_PALETTE_LENGTH; i++) {
        for (unsigned bits = i, level = 0x80; bits; bits >>= 3, level >>= 1) {
            palette[i].red |= bits & 1 ? level : 0;
            palette[i].green |= bits & 2 ? level : 0;
            palette[i].blue |= bits & 4 ? level : 0;
        }
    }
    const png_byte first_alpha = 0;
    png_set_PLTE(png, info, palette, PNG_MAX_PALETTE_LENGTH);
    png_set_tRNS(png, info, &first_alpha, 1, NULL);
}

static void write_file(png_structp png, png_infop info, void *context)
{
    const writer *self = context;
    png_set_write_fn(png, self->out, append, flush_nothing);
    png_set_IHDR(png, info, (uint32_t)self->width, (uint32_t)self->height, 8,
                 self->rgb ? PNG_COLOR_TYPE_RGB : PNG_COLOR_TYPE_PALETTE, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (!self->rgb)
        set_palette(png, info);
    png_set_compression_level(png, 3);
    png_write_info(png, info);
    for (size_t y = 0; y < self->height; y++) {
        if (!self->rgb)
            self->make_row(self->context, y, self->row);
        png_write_row(png, self->rgb ? self->rgb + y * self->width * 3 : self->row);
    }
    png_write_end(png, NULL);
}

ulna_status ulna_png_write_indexed(ulna_buffer *out, size_t width, size_t height, ulna_row_maker *make_row,
                                   const void *context, ulna_error *err)
{
    writer self = {out, width, height, make_row, context, ulna_malloc(width)};
    const ulna_status status =
        self.row ? ulna_png_run(ULNA_PNG_WRITE, write_file, &self, err) : ulna_no_memory(err);
    ulna_free(self.row);
    return status == ULNA_OK ? ulna_buffer_status(out, err) : status;
}

ulna_status ulna_png_write_rgb(ulna_buffer *out, size_t width, size_t height, const uint8_t *pixels,
                               ulna_error *err)
{
    ULNA_TRY(ulna_png_run(ULNA_PNG_WRITE, write_file, &(writer){out, width, height, .rgb = pixels}, err));
    return ulna_buffer_status(out, err);
}
