/* libjpeg takes most damage for a warning, and goes on with made-up pixels. So every warning is judged here,
 * and all but a few harmless ones end the decoding.
 *
 * "Extraneous bytes before marker" may be either. Cameras pad their scans, which does no harm. But JPEG has
 * no checksum, and a damaged scan usually decodes without complaint, into shifted and discoloured blocks. The
 * only sign is that the last block ends in the wrong place, and what is left over then is compressed data.
 * So skipped bytes pass only if they look like padding: one value, repeated. */
#include "engine/media/formats/jpeg_decode.h"

#include <math.h>
#include <setjmp.h>
#include <stdio.h>

/* These need stdio.h, and the second needs the first. */
#include <jpeglib.h>

#include <jerror.h>

#include "engine/base/util.h"

enum {
    MAX_SCANS = 500,    /* each is a pass over the whole picture, and a few bytes can ask for one */
    READ_AHEAD = 16,    /* twice the bytes that libjpeg may hold at a scan's end, and drop uncounted */
    WEBCAM_STRAYS = 16, /* bytes of any value: Logitech's webcams leave some before restart markers */
};

enum { MAX_BANDS = 4, BAND_ALIGNMENT = 16, LEAST_PIXELS_FOR_BANDS = 640 * 480 };

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf failure;
    ulna_status status;
    ulna_error err;
    ulna_bytes file;
    const ulna_pixels *pixels;
    size_t first_row, end_row; /* its band of those */
    size_t judged;             /* the offset up to which padding has been accounted for */
} decoder;

static _Noreturn void stop(decoder *self, ulna_status status)
{
    self->status = status;
    longjmp(self->failure, 1);
}

static _Noreturn void on_error(j_common_ptr jpeg)
{
    decoder *self = jpeg->client_data;
    if (self->errors.msg_code == JERR_OUT_OF_MEMORY)
        stop(self, ulna_no_memory(&self->err));
    char message[JMSG_LENGTH_MAX] = "it is cut short";
    if (self->errors.msg_code != JWRN_JPEG_EOF)
        self->errors.format_message(jpeg, message);
    stop(self, ulna_fail(&self->err, ULNA_INVALID, "%s", message));
}

/* The length of the run of one value that ends at `offset`. A run of 0xff does not count: the format allows
 * it before a marker, and libjpeg does not count it as skipped. */
static size_t padding_before(ulna_bytes file, size_t offset)
{
    const uint8_t value = file.at[offset - 1];
    size_t length = 0;
    while (value != 0xff && length < offset && file.at[offset - 1 - length] == value)
        length++;
    return length;
}

static size_t padding_before_restarts(ulna_bytes file, size_t first, size_t end)
{
    size_t total = 0;
    for (size_t offset = first; offset < end && offset + 1 < file.size; offset++)
        if (file.at[offset] == 0xff && (file.at[offset + 1] & ~7) == JPEG_RST0)
            total += padding_before(file, offset);
    return total;
}

/* libjpeg stands at a marker, and has skipped this many bytes to get there. */
static bool skipped_only_padding(decoder *self, size_t skipped)
{
    if (self->jpeg.input_scan_number == 0) /* among the headers, nothing is left over from a scan */
        return true;
    const size_t marker = (size_t)(self->jpeg.src->next_input_byte - self->file.at);
    const size_t padding = padding_before(self->file, marker);
    /* Its count includes what it dropped at restart markers since the last such warning. */
    const size_t earlier = padding_before_restarts(self->file, self->judged, marker);
    self->judged = marker + 1;
    const bool ended_early = skipped > padding + earlier + (self->jpeg.restart_interval ? WEBCAM_STRAYS : 0);
    const bool decoded_padding = padding > skipped + READ_AHEAD;
    return !ended_early && !decoded_padding;
}

static void on_message(j_common_ptr jpeg, int level)
{
    decoder *self = jpeg->client_data;
    if (level >= 0) /* a trace, not a warning */
        return;
    switch (self->errors.msg_code) {
    case JWRN_JFIF_MAJOR:
    case JWRN_ADOBE_XFORM:
    case JWRN_NOT_SEQUENTIAL:
        return;
    case JWRN_EXTRANEOUS_DATA:
        if (skipped_only_padding(self, (size_t)self->errors.msg_parm.i[0]))
            return;
        stop(self, ulna_fail(&self->err, ULNA_INVALID,
                             "it is damaged: its compressed data does not end where its pixels do"));
    default:
        on_error(jpeg);
    }
}

static void on_progress(j_common_ptr jpeg)
{
    decoder *self = jpeg->client_data;
    if (self->jpeg.input_scan_number > MAX_SCANS)
        stop(self, ulna_fail(&self->err, ULNA_INVALID, "it has more than %d scans", MAX_SCANS));
}

static void read_band(decoder *self)
{
    const ulna_pixels *pixels = self->pixels;
    struct jpeg_decompress_struct *jpeg = &self->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &self->progress;
    jpeg_mem_src(jpeg, self->file.at, self->file.size);
    jpeg_read_header(jpeg, TRUE);
    self->judged = (size_t)(jpeg->src->next_input_byte - self->file.at);
    jpeg->out_color_space = pixels->channels == 1   ? JCS_GRAYSCALE
                            : pixels->channels == 3 ? JCS_RGB
                                                    : JCS_CMYK;
    jpeg->scale_num = 1;
    jpeg->scale_denom = (unsigned)pixels->reduction;
    jpeg_calc_output_dimensions(jpeg);
    if (jpeg->output_width != pixels->width || jpeg->output_height != pixels->height)
        stop(self, ulna_fail(&self->err, ULNA_INVALID, "its headers are damaged"));
    if (jpeg_has_multiple_scans(jpeg) || jpeg->arith_code) { /* skipping would save little */
        if (self->first_row)
            return;
        self->end_row = pixels->height;
    }
    jpeg_start_decompress(jpeg);
    jpeg_skip_scanlines(jpeg, (JDIMENSION)self->first_row);
    const size_t stride = pixels->width * pixels->channels;
    while (jpeg->output_scanline < self->end_row) {
        /* The decoder makes two rows at once, and must copy one if it is given room for less. */
        uint8_t *row = pixels->data + jpeg->output_scanline * stride;
        JSAMPROW rows[] = {row, row + stride};
        jpeg_read_scanlines(jpeg, rows, jpeg->output_scanline + 1 < self->end_row ? 2 : 1);
    }
    if (self->end_row == pixels->height)
        jpeg_finish_decompress(jpeg);
}

/* `self` belongs to the caller, since longjmp leaves this function's own variables undefined. */
static void try_reading(decoder *self)
{
    if (setjmp(self->failure) == 0)
        read_band(self);
}

static void decode_band(const void *decoders, size_t band, size_t thread)
{
    decoder *self = (decoder *)decoders + band;
    (void)thread;
    self->progress.progress_monitor = on_progress;
    self->jpeg.client_data = self;
    self->jpeg.err = jpeg_std_error(&self->errors);
    self->errors.error_exit = on_error;
    self->errors.emit_message = on_message;
    try_reading(self);
    jpeg_destroy_decompress(&self->jpeg);
}

/* Each thread makes one band of rows. It must still read the compressed data before its band, so each band is
 * lower than the one above it, by the share of the work that such reading is. A byte costs about as much as
 * eight pixels. Returns the count of bands. */
static size_t share_rows(ulna_bytes file, const ulna_pixels *pixels, size_t threads, decoder *bands)
{
    const double area = (double)pixels->width * (double)pixels->height *
                        (double)(pixels->reduction * pixels->reduction),
                 ratio = area / (area + 8.0 * (double)file.size);
    const size_t most = area < LEAST_PIXELS_FOR_BANDS ? 1 : ULNA_MIN(threads, MAX_BANDS);
    size_t count = 0;
    for (size_t row = 0; row < pixels->height; row = bands[count++].end_row) {
        const double share = (1 - pow(ratio, (double)count + 1)) / (1 - pow(ratio, (double)most));
        const size_t end =
            ulna_round_up(ULNA_MAX((size_t)(share * (double)pixels->height), row + 1), BAND_ALIGNMENT);
        bands[count] =
            (decoder){.file = file,
                      .pixels = pixels,
                      .first_row = row,
                      .end_row = count + 1 == most ? pixels->height : ULNA_MIN(end, pixels->height)};
    }
    return count;
}

ulna_status ulna_jpeg_decode(ulna_bytes file, const ulna_pixels *pixels, ulna_thread_pool *threads,
                             ulna_error *err)
{
    decoder bands[MAX_BANDS];
    const size_t count = share_rows(file, pixels, ulna_thread_pool_size(threads), bands);
    ulna_parallel(threads, count, decode_band, bands);
    for (size_t i = 0; i < count; i++)
        if (bands[i].status != ULNA_OK)
            return ulna_fail(err, bands[i].status, "%s", bands[i].err.message);
    return ULNA_OK;
}
