/* The zip archive at the end of a model file. */
#include "engine/import/tflite/metadata.h"

#include <errno.h>
#include <string.h>
#include <unzip.h>

#include "engine/base/util.h"

enum { MAX_TEXT_BYTES = 16 << 20, ENTRY_HEADER_BYTES = 30 };

/* What minizip reads in place of a file. */
typedef struct {
    const flat_buffer *file;
    uint64_t at;
} cursor;

static void *open_cursor(void *opaque, const void *path, int mode)
{
    (void)path;
    (void)mode;
    return opaque;
}

static uLong read_cursor(void *opaque, void *stream, void *bytes, uLong size)
{
    cursor *in = stream;
    (void)opaque;
    size = (uLong)ULNA_MIN(size, in->file->size - in->at);
    memcpy(bytes, in->file->bytes + in->at, size);
    in->at += size;
    return size;
}

static ZPOS64_T tell_cursor(void *opaque, void *stream)
{
    (void)opaque;
    return ((cursor *)stream)->at;
}

static long seek_cursor(void *opaque, void *stream, ZPOS64_T offset, int origin)
{
    cursor *in = stream;
    (void)opaque;
    offset += origin == ZLIB_FILEFUNC_SEEK_END   ? in->file->size
              : origin == ZLIB_FILEFUNC_SEEK_CUR ? in->at
                                                 : 0;
    if (offset > in->file->size)
        return -1;
    in->at = offset;
    return 0;
}

static int do_nothing(void *opaque, void *stream)
{
    (void)opaque;
    (void)stream;
    return 0;
}

/* minizip does not tell a lack of memory from damage, but errno does. */
static ulna_status fail_as_damaged(const char *name, ulna_error *err)
{
    if (errno == ENOMEM)
        return ulna_no_memory(err);
    return ulna_fail(err, ULNA_INVALID, "'%s', which is packed into the model, is damaged or cut short",
                     name);
}

static ulna_status read_entry(unzFile archive, const char *name, size_t limit, ulna_graph *graph,
                              const char **text, ulna_error *err)
{
    unz_file_info64 info;
    const int found = unzLocateFile(archive, name, 1);
    if (found == UNZ_END_OF_LIST_OF_FILE)
        return ULNA_OK;
    if (found != UNZ_OK || unzGetCurrentFileInfo64(archive, &info, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK)
        return fail_as_damaged(name, err);
    if (info.uncompressed_size > limit)
        return ulna_fail(err, ULNA_TOO_LARGE,
                         "'%s', which is packed into the model, is past the limit of %zu bytes", name, limit);
    const unsigned size = (unsigned)info.uncompressed_size;
    char *contents = ulna_graph_array(graph, size + 1, 1);
    if (!contents)
        return ulna_no_memory(err);
    if (unzOpenCurrentFile(archive) != UNZ_OK || unzReadCurrentFile(archive, contents, size) != (int)size ||
        unzCloseCurrentFile(archive) != UNZ_OK)
        return fail_as_damaged(name, err);
    *text = contents;
    return ULNA_OK;
}

/* An archive that is cut short has lost its directory, but the entry's own header may be there. */
static bool has_entry_header(const flat_buffer *file, const char *name)
{
    const size_t length = strlen(name);
    const uint8_t *end = file->bytes + file->size;
    const uint8_t *at = memmem(file->bytes, file->size, "PK\3\4", 4);
    for (; at; at = memmem(at + 1, (size_t)(end - at - 1), "PK\3\4", 4))
        if ((size_t)(end - at) >= ENTRY_HEADER_BYTES + length &&
            memcmp(at + ENTRY_HEADER_BYTES, name, ULNA_MIN(length, UINT8_MAX)) == 0)
            return true;
    return false;
}

bool tflite_may_have_archive(const tflite_model *model)
{
    const size_t tail = ULNA_MIN(model->file.size, MAX_TEXT_BYTES);
    return memmem(model->file.bytes + model->file.size - tail, tail, "PK\3\4", 4) != NULL;
}

ulna_status tflite_read_appended_text(tflite_model *model, const char *name, ulna_graph *graph,
                                      const char **text)
{
    cursor in = {&model->file};
    zlib_filefunc64_def access = {open_cursor, read_cursor, NULL,       tell_cursor,
                                  seek_cursor, do_nothing,  do_nothing, &in};
    errno = 0;
    unzFile archive = unzOpen2_64("", &access);
    if (!archive)
        return has_entry_header(&model->file, name) ? fail_as_damaged(name, model->err) : ULNA_OK;
    const size_t limit = ULNA_MIN(model->max_bytes, MAX_TEXT_BYTES);
    const ulna_status status = read_entry(archive, name, limit, graph, text, model->err);
    unzClose(archive);
    return status;
}
