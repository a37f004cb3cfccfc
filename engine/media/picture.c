#include "engine/media/picture_format.h"

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/media/picture_samples.h"

static const ulna_picture_format *format_of(ulna_bytes file)
{
    static const ulna_picture_format *const formats[] = {
        &ulna_jpeg_format, &ulna_png_format, &ulna_webp_format, &ulna_bmp_format,
#ifdef ULNA_HAS_TIFF
        &ulna_tiff_format,
#endif
    };
    for (size_t i = 0; i < ULNA_COUNT(formats); i++)
        if (formats[i]->recognizes(file))
            return formats[i];
    return NULL;
}

bool ulna_is_picture(ulna_bytes file)
{
    return format_of(file) != NULL;
}

bool ulna_is_start_of_picture(ulna_bytes start)
{
    const ulna_picture_format *format = format_of(start);
    return format && start.size >= format->min_size;
}

ulna_status ulna_picture_open(ulna_bytes file, size_t max_pixels, ulna_picture *picture, ulna_error *err)
{
    *picture = (ulna_picture){file, format_of(file)};
    if (!picture->format)
        return ulna_fail(err, ULNA_INVALID, "'%s' came, expected a " ULNA_PICTURE_FORMATS " picture",
                         ulna_bytes_excerpt(file).text);
    const ulna_status status = picture->format->open(picture, err);
    if ((uint64_t)picture->width * picture->height > max_pixels)
        return ulna_fail(err, ULNA_TOO_LARGE, "the picture is %u x %u, past the limit of %zu pixels",
                         (unsigned)picture->width, (unsigned)picture->height, max_pixels);
    return status == ULNA_OK
               ? ULNA_OK
               : ulna_fail_in(err, status, "the %s picture cannot be read", picture->format->name);
}

ulna_status ulna_picture_wrap(const ulna_pixels *pixels, ulna_picture *picture, ulna_error *err)
{
    if (pixels->channels != 1 && pixels->channels != 3)
        return ulna_fail(err, ULNA_INVALID, "pixels of %zu channels came, expected 1 or 3", pixels->channels);
    const size_t sample_size = ulna_sample_size(pixels);
    if (!pixels->width || !pixels->height || pixels->stride / pixels->channels / sample_size < pixels->width)
        return ulna_fail(err, ULNA_INVALID, "%zu x %zu pixels do not make rows of %zu bytes", pixels->width,
                         pixels->height, pixels->stride);
    if ((uintptr_t)pixels->data % sample_size || pixels->stride % sample_size)
        return ulna_fail(err, ULNA_INVALID, "rows of 16-bit samples must start at even addresses");
    if (pixels->height > INT32_MAX / pixels->stride)
        return ulna_fail(err, ULNA_TOO_LARGE, "the pixels are past the limit of 2 GiB");
    *picture = (ulna_picture){.file.at = pixels->data,
                              .stride = pixels->stride,
                              .width = (uint32_t)pixels->width,
                              .height = (uint32_t)pixels->height,
                              .components = (int)pixels->channels,
                              .has_16_bits = pixels->has_16_bits};
    return ULNA_OK;
}

static ulna_pixels plan_pixels(const ulna_picture *picture, ulna_picture_need need)
{
    const ulna_picture_format *format = picture->format;
    size_t reduction = format && format->max_reduction ? format->max_reduction : 1;
    while (reduction > 1 && (double)reduction * need.scale > 1)
        reduction /= 2;
    const bool has_16_bits = picture->has_16_bits && need.keeps_16_bits;
    return (ulna_pixels){.is_borrowed = !format && has_16_bits == picture->has_16_bits,
                         .width = ulna_divide_up(picture->width, reduction),
                         .height = ulna_divide_up(picture->height, reduction),
                         .channels = format && format->channels ? format->channels(picture, need.grey)
                                                                : (size_t)picture->components,
                         .reduction = reduction,
                         .has_16_bits = has_16_bits};
}

static uint64_t size_of(const ulna_pixels *pixels)
{
    return (uint64_t)pixels->width * pixels->height * pixels->channels * ulna_sample_size(pixels);
}

uint64_t ulna_picture_memory(const ulna_picture *picture, ulna_picture_need need)
{
    const ulna_pixels pixels = plan_pixels(picture, need);
    return pixels.is_borrowed ? 0 : size_of(&pixels) + picture->working_bytes;
}

static void narrow_wrapped(const ulna_picture *picture, const ulna_pixels *pixels)
{
    const size_t count = pixels->width * pixels->channels;
    for (size_t y = 0; y < pixels->height; y++) {
        const uint16_t *row = (const uint16_t *)(picture->file.at + y * picture->stride);
        for (size_t i = 0; i < count; i++)
            pixels->data[y * count + i] = ulna_sample_to_8_bits(row[i]);
    }
}

static ulna_status decode_file(const ulna_picture *picture, ulna_picture_need need, ulna_pixels *pixels,
                               ulna_error *err)
{
    const size_t working = (size_t)ULNA_MIN(picture->working_bytes, SIZE_MAX); /* which libraries allocate */
    if (!pixels->data || !ulna_memory_reserve(working))
        return ulna_no_memory(err);
    const ulna_status status = picture->format->decode(picture, need, pixels, err);
    ulna_memory_unreserve(working);
    return status;
}

ulna_status ulna_picture_decode(const ulna_picture *picture, ulna_picture_need need, ulna_pixels *pixels,
                                ulna_error *err)
{
    *pixels = plan_pixels(picture, need);
    if (pixels->is_borrowed) {
        pixels->data = (uint8_t *)picture->file.at;
        pixels->stride = picture->stride;
        return ULNA_OK;
    }
    pixels->data = size_of(pixels) < INT32_MAX ? ulna_allocate((size_t)size_of(pixels)) : NULL;
    if (picture->format) {
        const ulna_status status = decode_file(picture, need, pixels, err);
        if (status != ULNA_OK) {
            ulna_free(pixels->data);
            pixels->data = NULL;
            return ulna_fail_in(err, status, "the %s picture cannot be read", picture->format->name);
        }
    } else if (pixels->data) {
        narrow_wrapped(picture, pixels);
    } else {
        return ulna_no_memory(err);
    }
    pixels->stride = pixels->width * pixels->channels * ulna_sample_size(pixels);
    return ULNA_OK;
}
