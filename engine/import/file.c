#include "engine/import/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/import/json/bundle.h"

ulna_status ulna_check_model_size(uint64_t size, size_t max_bytes, ulna_error *err)
{
    if (size > max_bytes)
        return ulna_fail(err, ULNA_TOO_LARGE, "the file has %llu bytes, past the limit of %zu for a model",
                         (unsigned long long)size, max_bytes);
    return ULNA_OK;
}

static ulna_status fail_to_read(ulna_error *err)
{
    const ulna_status status = errno == ENOENT || errno == ENOTDIR ? ULNA_NOT_FOUND : ULNA_SYSTEM;
    return ulna_fail(err, status, "cannot read the file: %s", strerror(errno));
}

static ulna_status find_size(int descriptor, size_t max_bytes, size_t *size, ulna_error *err)
{
    struct stat info;
    if (fstat(descriptor, &info) != 0)
        return fail_to_read(err);
    if (S_ISDIR(info.st_mode))
        return ulna_fail(err, ULNA_INVALID,
                         "it is a folder, not a model file (freeze a SavedModel, or convert it to TFLite)");
    if (!S_ISREG(info.st_mode))
        return ulna_fail(err, ULNA_INVALID, "it is not a regular file");
    *size = (size_t)info.st_size;
    return ulna_check_model_size((uint64_t)info.st_size, max_bytes, err);
}

static ulna_status read_contents(int descriptor, size_t size, ulna_blob **contents, ulna_error *err)
{
    if (!(*contents = ulna_blob_create(size)))
        return ulna_no_memory(err);
    for (size_t done = 0; done < size;) {
        const ssize_t got = read(descriptor, (uint8_t *)(*contents)->data + done, size - done);
        if (got == 0)
            return ulna_fail(err, ULNA_INVALID, "the file shrank while it was being read");
        if (got < 0 && errno != EINTR)
            return fail_to_read(err);
        done += got > 0 ? (size_t)got : 0;
    }
    return ULNA_OK;
}

static bool is_bundle(int descriptor)
{
    char magic[sizeof ULNA_BUNDLE_MAGIC - 1];
    return pread(descriptor, magic, sizeof magic, 0) == sizeof magic &&
           memcmp(magic, ULNA_BUNDLE_MAGIC, sizeof magic) == 0;
}

/* A writer's arrival raises a signal. The usual one ends a process, and this one is ignored. */
static bool take_lease(int descriptor)
{
    return fcntl(descriptor, F_SETSIG, SIGURG) == 0 && fcntl(descriptor, F_SETLEASE, F_RDLCK) == 0;
}

static ulna_status load_contents(int descriptor, size_t max_bytes, ulna_file_bytes *file, ulna_error *err)
{
    /* The size is only sure once the lease is held. */
    const bool has_lease = is_bundle(descriptor) && take_lease(descriptor);
    size_t size = 0;
    ULNA_TRY(find_size(descriptor, max_bytes, &size, err));
    if (has_lease && (file->contents = ulna_blob_map(descriptor, size, MAP_POPULATE))) {
        /* The system holds a writer back for 45 seconds only, so none may have come during the slow part, in
         * which the disk was read. */
        file->is_mapped = fcntl(descriptor, F_GETLEASE) == F_RDLCK;
        if (file->is_mapped)
            return ULNA_OK;
        ulna_blob_release(file->contents);
    }
    return read_contents(descriptor, size, &file->contents, err);
}

/* A child that was forked meanwhile may share the descriptor, so closing it would not end the lease. */
static void close_descriptor(int descriptor)
{
    (void)fcntl(descriptor, F_SETLEASE, F_UNLCK);
    close(descriptor);
}

ulna_status ulna_file_bytes_open(const char *path, size_t max_bytes, ulna_file_bytes *file, ulna_error *err)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file->descriptor < 0)
        return fail_to_read(err);
    const ulna_status status = load_contents(file->descriptor, max_bytes, file, err);
    if (!file->is_mapped)
        close_descriptor(file->descriptor);
    return status;
}

void ulna_file_bytes_close(ulna_file_bytes *file)
{
    ulna_blob_release(file->contents);
    if (file->is_mapped)
        close_descriptor(file->descriptor);
}
