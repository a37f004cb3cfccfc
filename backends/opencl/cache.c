#include "backends/opencl/cache.h"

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

enum { MAX_BYTES = 64 << 20 };

typedef struct {
    uint64_t stamp, size, checksum;
} header;

uint64_t ulna_cl_hash(uint64_t hash, const void *bytes, size_t size)
{
    const uint64_t basis = 0xcbf29ce484222325U;
    hash ^= basis;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    return hash ^ basis;
}

uint64_t ulna_cl_hash_text(uint64_t hash, const char *text)
{
    return ulna_cl_hash(hash, text, strlen(text) + 1);
}

char *ulna_cl_cache_dir(const char *given)
{
    const struct {
        const char *base, *within;
    } places[] = {{given, ""},
                  {getenv("CACHE_DIRECTORY"), ""},
                  {getenv("XDG_CACHE_HOME"), "/ulna"},
                  {getenv("HOME"), "/.cache/ulna"}};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        if (places[i].base && *places[i].base) {
            char *path = ulna_malloc(PATH_MAX);
            if (path)
                snprintf(path, PATH_MAX, "%s%s/opencl", places[i].base, places[i].within);
            return path;
        }
    }
    return NULL;
}

static bool path_of(const ulna_cl_cache_entry *entry, const char *suffix, char path[PATH_MAX])
{
    const ulna_cl_device *device = entry->device;
    const uint64_t name =
        ulna_cl_hash_text(ulna_cl_hash_text(entry->name, device->info.platform), device->info.name);
    errno = ENAMETOOLONG;
    return device->cache_dir && snprintf(path, PATH_MAX, "%s/%s-%016" PRIx64 "%s", device->cache_dir,
                                         entry->kind, name, suffix) < PATH_MAX;
}

static uint64_t stamp_of(const ulna_cl_cache_entry *entry)
{
    const ulna_opencl_device_info *info = &entry->device->info;
    return ulna_cl_hash_text(ulna_cl_hash_text(entry->stamp, info->version), info->driver);
}

void *ulna_cl_cache_read(const ulna_cl_cache_entry *entry, size_t *size)
{
    char path[PATH_MAX];
    FILE *file = path_of(entry, "", path) ? fopen(path, "rbe") : NULL;
    if (!file)
        return NULL;
    header head;
    void *contents = NULL;
    if (fread(&head, sizeof head, 1, file) == 1 && head.stamp == stamp_of(entry) && head.size <= MAX_BYTES) {
        *size = (size_t)head.size;
        contents = ulna_malloc(*size);
    }
    if (contents &&
        (fread(contents, 1, *size, file) != *size || ulna_cl_hash(0, contents, *size) != head.checksum)) {
        ulna_free(contents);
        contents = NULL;
    }
    fclose(file);
    return contents;
}

/* A failure shows when the file is made. The folders are private, as a driver runs what they hold. */
static void make_folders_of(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

static bool write_and_close(int descriptor, const header *head, const void *contents)
{
    const bool written = write(descriptor, head, sizeof *head) == sizeof *head &&
                         write(descriptor, contents, (size_t)head->size) == (ssize_t)head->size;
    return close(descriptor) == 0 && written;
}

ulna_status ulna_cl_cache_write(const ulna_cl_cache_entry *entry, const void *contents, size_t size,
                                ulna_error *err)
{
    if (!entry->device->cache_dir)
        return ulna_fail(err, ULNA_INVALID, "there is no folder for a cache: set cache_dir");
    const header head = {stamp_of(entry), size, ulna_cl_hash(0, contents, size)};
    char path[PATH_MAX], temporary[PATH_MAX];
    int descriptor = -1;
    if (path_of(entry, "", path) && path_of(entry, ".XXXXXX", temporary)) {
        make_folders_of(path);
        descriptor = mkostemp(temporary, O_CLOEXEC);
    }
    /* Renamed into place, so that a reader sees all of it or none. */
    if (descriptor >= 0 && write_and_close(descriptor, &head, contents) && rename(temporary, path) == 0)
        return ULNA_OK;
    ulna_error_set(err, "cannot write to the cache %s: %s", entry->device->cache_dir, strerror(errno));
    if (descriptor >= 0)
        unlink(temporary);
    return ULNA_INVALID;
}
