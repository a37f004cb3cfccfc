/* Tensor data in files beside the model. Once links are followed, such a file must lie in or below the folder
 * of the model's path, or that of the file which the path links to, as in Hugging Face's cache. */
#include "engine/import/onnx/tensor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "engine/import/import.h"
#include "engine/import/onnx/schema.h"

static const char *entry(ulna_proto tensor, const char *key)
{
    return ulna_proto_text(ulna_proto_find(tensor, TENSOR_EXTERNAL, key), ENTRY_VALUE);
}

static uint64_t number_entry(ulna_proto tensor, const char *key, uint64_t otherwise)
{
    const char *text = entry(tensor, key);
    if (text[strspn(text, "0123456789")])
        ulna_reader_fail(tensor.reader, ULNA_INVALID, "its external %s is '%.40s', expected a number", key,
                         text);
    return *text ? strtoull(text, NULL, 10) : otherwise;
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

static bool join_to_folder_of(const char *path, const char *name, char joined[PATH_MAX])
{
    errno = ENAMETOOLONG;
    return snprintf(joined, PATH_MAX, "%.*s%s", folder_length(path), path, name) < PATH_MAX;
}

static bool is_in_folder_of(const char *path, const char *resolved)
{
    char joined[PATH_MAX], folder[PATH_MAX];
    if (!join_to_folder_of(path, ".", joined) || !realpath(joined, folder))
        return false;
    const size_t length = strcmp(folder, "/") ? strlen(folder) : 0;
    return strncmp(resolved, folder, length) == 0 && resolved[length] == '/';
}

static bool leaves_folder(const char *location)
{
    for (const char *part = location; *part; part += strspn(part, "/")) {
        const size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0)
            return true;
        part += length;
    }
    return *location == '/';
}

static ulna_status open_in_folder_of(const char *model_path, const char *location,
                                     const ulna_file_observer *files, int *file, ulna_error *err)
{
    char joined[PATH_MAX], resolved[PATH_MAX], model[PATH_MAX];
    if (!model_path)
        return ulna_fail(err, ULNA_INVALID, "the model did not come from a folder");
    if (leaves_folder(location))
        return ulna_fail(err, ULNA_INVALID, "it is outside the model's folder");
    const bool is_joined = join_to_folder_of(model_path, location, joined);
    if (is_joined && files->note)
        files->note(files->context, joined);
    if (!is_joined || !realpath(joined, resolved))
        return ulna_fail(err, ULNA_NOT_FOUND, "%s", strerror(errno));
    if (!is_in_folder_of(model_path, resolved) &&
        !(realpath(model_path, model) && is_in_folder_of(model, resolved)))
        return ulna_fail(err, ULNA_INVALID, "it links to a place outside the model's folder");
    /* Opening a FIFO must not wait for a writer. */
    *file = open(resolved, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    return *file < 0 ? ulna_fail(err, ULNA_SYSTEM, "%s", strerror(errno)) : ULNA_OK;
}

static ulna_status read_range(int file, uint64_t offset, size_t size, uint8_t **bytes, ulna_error *err)
{
    struct stat about;
    if (fstat(file, &about) != 0 || !S_ISREG(about.st_mode))
        return ulna_fail(err, ULNA_INVALID, "it is not a regular file");
    const uint64_t length = (uint64_t)about.st_size;
    if (offset > length || size > length - offset)
        return ulna_fail(err, ULNA_INVALID, "it has %" PRIu64 " bytes, too few for %zu at offset %" PRIu64,
                         length, size, offset);
    *bytes = ulna_malloc(size + 1);
    if (!*bytes)
        return ulna_no_memory(err);
    for (size_t done = 0; done < size;) {
        const ssize_t got = pread(file, *bytes + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            return ulna_fail(err, ULNA_SYSTEM, "%s", got ? strerror(errno) : "it shrank while it was read");
        done += (size_t)got;
    }
    return ULNA_OK;
}

uint8_t *onnx_read_external(const char *model_path, ulna_proto tensor, uint64_t size)
{
    ulna_reader *reader = tensor.reader;
    const char *location = entry(tensor, "location");
    const uint64_t offset = number_entry(tensor, "offset", 0), length = number_entry(tensor, "length", 0);
    if (length && length != size)
        ulna_reader_fail(reader, ULNA_INVALID, "its external length is %" PRIu64 ", expected %" PRIu64,
                         length, size);
    /* The constant that is made of the bytes reserves them; this only keeps a huge read from starting. */
    if (size > reader->max_bytes - reader->constant_bytes)
        ulna_reader_reserve(reader, size);
    if (reader->status)
        return NULL;

    int file;
    uint8_t *bytes = NULL;
    reader->status = open_in_folder_of(model_path, location, reader->files, &file, reader->err);
    if (!reader->status) {
        reader->status = read_range(file, offset, (size_t)size, &bytes, reader->err);
        close(file);
    }
    if (!reader->status)
        return bytes;
    ulna_error_prefix(reader->err, "external data file '%.200s'", location);
    ulna_free(bytes);
    return NULL;
}
