/* The orientation tag, which EXIF took over from TIFF. */
#include <libexif/exif-data.h>

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/media/picture_format.h"

ulna_orientation ulna_orientation_of_tag(size_t tag)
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
    return by_tag[tag < ULNA_COUNT(by_tag) ? tag : 0];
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
    *orientation = ulna_orientation_of_tag(tag);
    return exif_lacked_memory ? ulna_no_memory(err) : ULNA_OK;
}
