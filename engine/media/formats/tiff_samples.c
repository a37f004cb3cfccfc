#include "engine/media/formats/tiff_samples.h"

#include <string.h>

#include "engine/base/util.h"
#include "engine/media/picture_samples.h"

static ulna_status check_depth(TIFF *tiff, unsigned bits, ulna_error *err)
{
    uint16_t format = 0;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &format);
    const bool is_unsigned = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID;
    if (is_unsigned && (bits == 1 || bits == 2 || bits == 4 || bits == 8 || bits == 16))
        return ULNA_OK;
    const char *kind = is_unsigned                     ? "unsigned"
                       : format == SAMPLEFORMAT_INT    ? "signed"
                       : format == SAMPLEFORMAT_IEEEFP ? "floating-point"
                                                       : "complex";
    return ulna_fail(
        err, ULNA_UNSUPPORTED,
        "it has %u-bit %s samples, expected unsigned ones of 1, 2, 4, 8 or 16 bits; send others as "
        "a .npy file",
        bits, kind);
}

static ulna_status read_colours(TIFF *tiff, ulna_tiff_samples *samples, ulna_error *err)
{
    uint16_t inks = 0, **palette = samples->palette;
    if (!TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &samples->photometric))
        return ulna_fail(err, ULNA_INVALID, "it does not say what its colours are");
    switch (samples->photometric) {
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_MINISBLACK:
        samples->colours = 1;
        return ULNA_OK;
    case PHOTOMETRIC_PALETTE:
        samples->colours = 1;
        if (samples->bits > 8 || !TIFFGetField(tiff, TIFFTAG_COLORMAP, &palette[0], &palette[1], &palette[2]))
            return ulna_fail(err, ULNA_UNSUPPORTED, "it has no palette of up to 256 colours");
        return palette[0] && palette[1] && palette[2] ? ULNA_OK : ulna_no_memory(err);
    case PHOTOMETRIC_RGB:
        samples->colours = 3;
        return ULNA_OK;
    case PHOTOMETRIC_YCBCR:
        samples->colours = samples->count == 1 ? 1 : 3;
        if (samples->bits == 8 && samples->count == samples->colours)
            return ULNA_OK;
        return ulna_fail(err, ULNA_UNSUPPORTED, "its YCbCr is not three samples of 8 bits");
    case PHOTOMETRIC_SEPARATED:
        samples->colours = 4;
        TIFFGetFieldDefaulted(tiff, TIFFTAG_INKSET, &inks);
        return inks == INKSET_CMYK ? ULNA_OK : ulna_fail(err, ULNA_UNSUPPORTED, "its inks are not CMYK");
    case PHOTOMETRIC_CIELAB:
    case PHOTOMETRIC_ICCLAB:
    case PHOTOMETRIC_ITULAB:
        return ulna_fail(err, ULNA_UNSUPPORTED, "its colours are L*a*b*, expected grey, RGB, YCbCr or CMYK");
    default:
        return ulna_fail(err, ULNA_UNSUPPORTED,
                         "its photometric interpretation is %u, expected grey, RGB, YCbCr or CMYK",
                         samples->photometric);
    }
}

static void find_alpha(const ulna_tiff_file *file, ulna_tiff_samples *samples)
{
    uint16_t count = 0, *kinds = NULL;
    TIFFGetFieldDefaulted(file->tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds);
    for (size_t i = 0; i < count && !samples->alpha; i++)
        if (kinds[i] != EXTRASAMPLE_UNSPECIFIED && samples->count >= samples->colours + count) {
            samples->alpha = samples->count - count + i;
            samples->is_premultiplied = kinds[i] == EXTRASAMPLE_ASSOCALPHA;
        }
    /* As OpenCV writes RGBA. */
    if (file->lacks_extra_samples && samples->photometric == PHOTOMETRIC_RGB && samples->count == 4)
        samples->alpha = 3;
}

ulna_status ulna_tiff_samples_read(const ulna_tiff_file *file, ulna_tiff_samples *samples, ulna_error *err)
{
    uint16_t planar = 0;
    *samples = (ulna_tiff_samples){0};
    TIFFGetFieldDefaulted(file->tiff, TIFFTAG_BITSPERSAMPLE, &samples->bits);
    TIFFGetFieldDefaulted(file->tiff, TIFFTAG_SAMPLESPERPIXEL, &samples->count);
    TIFFGetFieldDefaulted(file->tiff, TIFFTAG_PLANARCONFIG, &planar);
    ULNA_TRY(check_depth(file->tiff, samples->bits, err));
    ULNA_TRY(read_colours(file->tiff, samples, err));
    /* Several samples beside grey are the bands of a multispectral picture, and the first is not the picture.
     */
    const size_t most = samples->colours == 1 ? 2 : ULNA_TIFF_MAX_SAMPLES;
    if (samples->count < samples->colours || samples->count > most)
        return ulna_fail(err, ULNA_UNSUPPORTED,
                         "it has %u bands, expected %zu to %zu for its kind of colours", samples->count,
                         samples->colours, most);
    find_alpha(file, samples);
    samples->planes = planar == PLANARCONFIG_SEPARATE ? samples->count : 1;
    samples->channels = samples->alpha ? 4 : samples->colours == 1 && !samples->palette[0] ? 1 : 3;
    return ULNA_OK;
}

/* `values` are from 0 to `full`, which is 255 or 65535. Leaves red, green and blue as the first three. */
static inline void to_rgb(const ulna_tiff_samples *samples, uint32_t *values, uint32_t alpha, uint32_t full)
{
    if (samples->is_premultiplied && alpha)
        for (size_t i = 0; i < samples->colours; i++)
            values[i] = (ULNA_MIN(values[i], alpha) * full + alpha / 2) / alpha;
    if (samples->photometric == PHOTOMETRIC_SEPARATED) {
        for (size_t i = 0; i < 3; i++)
            values[i] = ((full - values[i]) * (full - values[3]) + full / 2) / full;
    } else if (samples->colours == 1) {
        values[0] = samples->photometric == PHOTOMETRIC_MINISWHITE ? full - values[0] : values[0];
        values[1] = values[2] = values[0];
    }
}

static inline uint32_t sample_at(const ulna_tiff_samples *samples, const uint8_t *row, size_t plane_size,
                                 size_t x, size_t sample)
{
    const uint8_t *plane = samples->planes > 1 ? row + sample * plane_size : row;
    const size_t index = samples->planes > 1 ? x : x * samples->count + sample;
    return samples->bits == 16 ? ((const uint16_t *)plane)[index]
                               : ulna_packed_sample(plane, index, samples->bits);
}

static bool are_pixels_already(const ulna_tiff_samples *samples, const ulna_pixels *pixels)
{
    return samples->planes == 1 && samples->count == pixels->channels && samples->count == samples->colours &&
           samples->bits == 8 * ulna_sample_size(pixels) && samples->photometric != PHOTOMETRIC_MINISWHITE;
}

void ulna_tiff_samples_convert(const ulna_tiff_samples *samples, const uint8_t *row, size_t plane_size,
                               size_t count, const ulna_pixels *pixels, size_t first)
{
    const size_t channels = pixels->channels, pixel_size = channels * ulna_sample_size(pixels);
    uint8_t *to = pixels->data + first * pixel_size;
    if (are_pixels_already(samples, pixels)) {
        memcpy(to, row, count * pixel_size);
        return;
    }
    const uint32_t full = samples->bits == 16 ? UINT16_MAX : UINT8_MAX;
    const uint32_t scale = full / ((1U << samples->bits) - 1);
    for (size_t x = 0; x < count; x++) {
        const uint32_t alpha =
            samples->alpha ? sample_at(samples, row, plane_size, x, samples->alpha) * scale : full;
        uint32_t values[4] = {0};
        if (samples->palette[0]) {
            /* The high byte is exact whether the writer multiplied by 256 or by 257. */
            const uint32_t index = sample_at(samples, row, plane_size, x, 0);
            for (size_t i = 0; i < 3; i++)
                values[i] = samples->palette[i][index] >> 8;
        } else {
            for (size_t i = 0; i < samples->colours; i++)
                values[i] = sample_at(samples, row, plane_size, x, i) * scale;
            to_rgb(samples, values, alpha, full);
        }
        values[3] = alpha;
        for (size_t i = 0; i < channels; i++) {
            if (pixels->has_16_bits)
                ((uint16_t *)to)[x * channels + i] = (uint16_t)values[i];
            else
                to[x * channels + i] =
                    full == UINT8_MAX ? (uint8_t)values[i] : ulna_sample_to_8_bits((uint16_t)values[i]);
        }
    }
}
