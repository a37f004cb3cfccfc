/* libtiff copies every tag of a page, though thousands may point at the same megabytes, and sorts its list of
 * tags again for each that it does not know. So the file is not mapped, and reading is rationed: a long tag
 * seems unreadable, and libtiff goes on without it. Those are profiles, layers and text, which go unused. */
#include "engine/media/formats/tiff_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/util.h"

enum {
    MAX_TAG_SIZE = 8 << 10,                    /* libtiff reads the table of strips in pieces of up to this */
    MAX_TAG_BYTES = ULNA_TIFF_TAG_MEMORY / 16, /* a byte may become a double, of which libtiff makes a copy */
    MAX_COMPLAINTS = 1000,
};

static void fail(ulna_tiff_file *file, const char *message)
{
    if (file->status == ULNA_OK)
        file->status = ulna_fail(file->err, ULNA_INVALID, "%s", message);
}

static tmsize_t read_bytes(thandle_t handle, void *to, tmsize_t wanted)
{
    ulna_tiff_file *file = handle;
    const size_t size = (size_t)wanted;
    if (file->position > file->bytes.size || size > file->bytes.size - file->position) {
        fail(file, "it is cut short");
        return 0;
    }
    if (!file->reads_pixels) {
        if (size > MAX_TAG_SIZE)
            return 0;
        file->tag_bytes += size;
        if (file->tag_bytes > MAX_TAG_BYTES) {
            fail(file, "it has too many tags");
            return 0;
        }
    }
    memcpy(to, file->bytes.at + file->position, size);
    file->position += size;
    return wanted;
}

static tmsize_t write_nothing(thandle_t handle, void *from, tmsize_t size)
{
    (void)handle, (void)from, (void)size;
    return -1;
}

static toff_t size_of(thandle_t handle)
{
    return ((ulna_tiff_file *)handle)->bytes.size;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    ulna_tiff_file *file = handle;
    file->position = offset + (whence == SEEK_CUR   ? file->position
                               : whence == SEEK_END ? file->bytes.size
                                                    : 0);
    return file->position;
}

static int close_nothing(thandle_t handle)
{
    (void)handle;
    return 0;
}

/* libtiff and its codecs have many words for a failed allocation, and often go on after one. */
static void note_complaint(ulna_tiff_file *file)
{
    if (errno == ENOMEM && file->status == ULNA_OK)
        file->status = ulna_no_memory(file->err);
    file->complaints++;
    if (file->complaints > MAX_COMPLAINTS && !file->reads_pixels)
        fail(file, "it has too many tags");
}

/* An error among the tags may only be a bad value, which libtiff leaves out. Returning 1 keeps the message
 * from libtiff's global handlers, which print. */
__attribute__((format(printf, 4, 0))) static int on_error(TIFF *tiff, void *context, const char *module,
                                                          const char *format, va_list arguments)
{
    (void)tiff, (void)module;
    ulna_tiff_file *file = context;
    note_complaint(file);
    char message[200];
    vsnprintf(message, sizeof message, format, arguments);
    ulna_error_set(&file->last_error, "it is damaged: %s", message);
    if (file->reads_pixels)
        fail(file, file->last_error.message);
    return 1;
}

/* The JPEG, fax and PackBits codecs take damage for a warning, and make up pixels. */
__attribute__((format(printf, 4, 0))) static int on_warning(TIFF *tiff, void *context, const char *module,
                                                            const char *format, va_list arguments)
{
    static const char *const harmless[] = {"Old-style LZW codes", "JPEG strip size exceeds",
                                           "progressive mode"};
    ulna_tiff_file *file = context;
    file->lacks_extra_samples |= strstr(format, "Defining non-color channels as ExtraSamples") != NULL;
    bool is_harmless = !file->reads_pixels;
    for (size_t i = 0; i < ULNA_COUNT(harmless); i++)
        is_harmless |= strstr(format, harmless[i]) != NULL;
    if (!is_harmless)
        return on_error(tiff, context, module, format, arguments);
    note_complaint(file);
    return 1;
}

ulna_status ulna_tiff_file_check(ulna_tiff_file *file, bool has_succeeded)
{
    if (!has_succeeded) {
        note_complaint(file);
        fail(file, file->last_error.message);
    }
    return file->status;
}

ulna_status ulna_tiff_file_open(ulna_bytes bytes, size_t max_allocation, ulna_tiff_file *file,
                                ulna_error *err)
{
    *file = (ulna_tiff_file){.bytes = bytes, .err = err, .last_error = {"it is damaged"}};
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return ulna_no_memory(err);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, (tmsize_t)ULNA_MIN(max_allocation, INT32_MAX));
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, file);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, file);
    errno = 0;
    /* Read; do not map; do not cut up strips; load the table of strips on demand. */
    file->tiff = TIFFClientOpenExt("TIFF", "rmcO", file, read_bytes, write_nothing, seek, close_nothing,
                                   size_of, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    return ulna_tiff_file_check(file, file->tiff != NULL);
}

ulna_status ulna_tiff_file_next_page(ulna_tiff_file *file)
{
    file->tag_bytes = 0;
    return ulna_tiff_file_check(file, TIFFReadDirectory(file->tiff));
}

void ulna_tiff_file_close(ulna_tiff_file *file)
{
    if (file->tiff)
        TIFFClose(file->tiff);
}
