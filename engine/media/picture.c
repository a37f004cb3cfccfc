#include "engine/media/picture_format.h"

#include <libexif/exif-data.h>

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/base/util.h"

static const ulna_picture_format *format_of(ulna_bytes file)
{
    return ulna_bytes_start_with(file, ulna_jpeg_format.signature)  ? &ulna_jpeg_format
           : ulna_bytes_start_with(file, ulna_png_format.signature) ? &ulna_png_format
                                                                    : NULL;
}

bool ulna_is_picture(ulna_bytes file)
{
    return format_of(file) != NULL;
}

/* libexif goes on without what it cannot allocate, and says nothing. */
static _Thread_local bool exif_lacked_memory;

static void *exif_resize(void *block, ExifLong size)
{
    void *resized = ulna_realloc(block, size);
    exif_lacked_memory |= !resized && size;
    return resized;
}

static void *exif_allocate(ExifLong size)
{
    void *block = ulna_calloc(1, size);
    exif_lacked_memory |= !block;
    return block;
}

/* The standard asks for a SHORT, and some programs write another integer. 0 for anything else. */
static size_t integer_of(const ExifEntry *entry, ExifByteOrder order)
{
    if (!entry || entry->size < exif_format_get_size(entry->format))
        return 0;
    switch (entry->format) {
    case EXIF_FORMAT_BYTE:
    case EXIF_FORMAT_SBYTE:
        return entry->data[0];
    case EXIF_FORMAT_SHORT:
    case EXIF_FORMAT_SSHORT:
        return exif_get_short(entry->data, order);
    case EXIF_FORMAT_LONG:
    case EXIF_FORMAT_SLONG:
        return exif_get_long(entry->data, order);
    default:
        return 0;
    }
}

ulna_status ulna_exif_orientation(ulna_bytes data, ulna_orientation *orientation, ulna_error *err)
{
    static const ulna_orientation by_tag[] = {
        [2] = {.mirror_x = true},
        [3] = {.mirror_x = true, .mirror_y = true},
        [4] = {.mirror_y = true},
        [5] = {.swap = true},
        [6] = {.mirror_y = true, .swap = true},
        [7] = {true, true, true},
        [8] = {.mirror_x = true, .swap = true},
    };
    static const char header[] = "Exif\0";
    ulna_buffer block = {0};
    if (!ulna_bytes_start_with(data, header))
        ulna_buffer_add(&block, header, sizeof header);
    ulna_buffer_add(&block, data.at, ULNA_MIN(data.size, UINT16_MAX));
    exif_lacked_memory = block.failed;
    ExifMem *memory = exif_mem_new(exif_allocate, exif_resize, ulna_free);
    ExifData *exif = exif_lacked_memory ? NULL : exif_data_new_mem(memory);
    size_t tag = 0;
    if (exif) {
        exif_data_unset_option(exif, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
        exif_data_load_data(exif, block.bytes, (unsigned)block.size);
        const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
        tag = integer_of(entry, exif_data_get_byte_order(exif));
        exif_data_unref(exif);
    }
    exif_mem_unref(memory);
    ulna_free(block.bytes);
    *orientation = by_tag[tag < ULNA_COUNT(by_tag) ? tag : 0];
    return exif_lacked_memory ? ulna_no_memory(err) : ULNA_OK;
}

ulna_status ulna_picture_open(ulna_bytes file, size_t max_pixels, ulna_picture *picture, ulna_error *err)
{
    *picture = (ulna_picture){file, format_of(file)};
    if (!picture->format)
        return ulna_fail(err, ULNA_INVALID, "'%s' came, expected a JPEG or PNG picture",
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
    if (!pixels->width || !pixels->height || pixels->stride / pixels->channels < pixels->width)
        return ulna_fail(err, ULNA_INVALID, "%zu x %zu pixels do not make rows of %zu bytes", pixels->width,
                         pixels->height, pixels->stride);
    if (pixels->height > INT32_MAX / pixels->stride)
        return ulna_fail(err, ULNA_TOO_LARGE, "the pixels are past the limit of 2 GiB");
    *picture = (ulna_picture){.file.at = pixels->data,
                              .stride = pixels->stride,
                              .width = (uint32_t)pixels->width,
                              .height = (uint32_t)pixels->height,
                              .components = (int)pixels->channels};
    return ULNA_OK;
}

static ulna_pixels plan_pixels(const ulna_picture *picture, ulna_picture_need need)
{
    size_t reduction = picture->format->max_reduction;
    while (reduction > 1 && (double)reduction * need.scale > 1)
        reduction /= 2;
    return (ulna_pixels){.width = ulna_divide_up(picture->width, reduction),
                         .height = ulna_divide_up(picture->height, reduction),
                         .channels = picture->format->channels(picture, need.grey),
                         .reduction = reduction};
}

static uint64_t size_of(const ulna_pixels *pixels)
{
    return (uint64_t)pixels->width * pixels->height * pixels->channels;
}

uint64_t ulna_picture_memory(const ulna_picture *picture, ulna_picture_need need)
{
    if (!picture->format)
        return 0;
    const ulna_pixels pixels = plan_pixels(picture, need);
    return size_of(&pixels) + picture->working_bytes;
}

ulna_status ulna_picture_decode(const ulna_picture *picture, ulna_picture_need need, ulna_pixels *pixels,
                                ulna_error *err)
{
    if (!picture->format) {
        *pixels = (ulna_pixels){(uint8_t *)picture->file.at,
                                .is_borrowed = true,
                                .stride = picture->stride,
                                .width = picture->width,
                                .height = picture->height,
                                .channels = (size_t)picture->components,
                                .reduction = 1};
        return ULNA_OK;
    }
    *pixels = plan_pixels(picture, need);
    pixels->data = size_of(pixels) < INT32_MAX ? ulna_allocate((size_t)size_of(pixels)) : NULL;
    const size_t working = (size_t)ULNA_MIN(picture->working_bytes, SIZE_MAX); /* which libraries allocate */
    const bool has_room = pixels->data && ulna_memory_reserve(working);
    const ulna_status status =
        has_room ? picture->format->decode(picture, need, pixels, err) : ulna_no_memory(err);
    ulna_memory_unreserve(has_room ? working : 0);
    pixels->stride = pixels->width * pixels->channels;
    if (status == ULNA_OK)
        return ULNA_OK;
    ulna_free(pixels->data);
    pixels->data = NULL;
    return ulna_fail_in(err, status, "the %s picture cannot be read", picture->format->name);
}
