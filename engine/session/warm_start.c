/* An entry is a record of the files that the import read, and then the snapshot. The files are known by their
 * contents: times and sizes stay the same when a system image or a copy replaces a model with a retrained
 * one.
 */
#include "engine/session/warm_start.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/cache.h"
#include "engine/base/util.h"
#include "engine/runtime/snapshot.h"
#include "engine/tasks/noise.h"

enum { MAX_FILES = 1024 };

/* In a record, its path follows: `path_size` bytes, with a NUL among them. */
typedef struct {
    ulna_hash contents;
    uint64_t path_size;
} recorded_file;

typedef struct {
    const ulna_session_source *source;
    ulna_buffer record;
    size_t count;
} recorder;

static bool hash_path(const char *path, const ulna_session_source *source, ulna_hash *hash)
{
    const size_t limit = source->options.max_bytes
                             ? ULNA_MIN(source->options.max_bytes, source->cache.max_bytes)
                             : source->cache.max_bytes;
    struct stat about;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode) || (uint64_t)about.st_size > limit)
        return false;
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return false;
    const bool is_read = ulna_hash_file(file, 0, hash);
    close(file);
    return is_read;
}

/* Moves past one file of a record, and returns its path; NULL at the end. */
static const char *next_file(ulna_bytes *record, ulna_hash *contents)
{
    recorded_file file;
    if (record->size < sizeof file)
        return NULL;
    memcpy(&file, record->at, sizeof file);
    const char *path = (const char *)record->at + sizeof file;
    if (file.path_size > record->size - sizeof file || !memchr(path, '\0', (size_t)file.path_size))
        return NULL;
    *contents = file.contents;
    record->at += sizeof file + file.path_size;
    record->size -= sizeof file + (size_t)file.path_size;
    return path;
}

static void tell_observer(const ulna_session_source *source, const char *path)
{
    if (source->files.note)
        source->files.note(source->files.context, path);
}

static void record_file(void *context, const char *path)
{
    recorder *files = context;
    tell_observer(files->source, path);
    ulna_bytes rest = ulna_buffer_bytes(&files->record);
    recorded_file file = {.path_size = strlen(path) + 1};
    for (const char *earlier; (earlier = next_file(&rest, &file.contents));)
        if (strcmp(earlier, path) == 0)
            return;
    files->record.failed =
        files->record.failed || ++files->count > MAX_FILES || !hash_path(path, files->source, &file.contents);
    ulna_buffer_add(&files->record, &file, sizeof file);
    ulna_buffer_add(&files->record, path, (size_t)file.path_size);
}

static bool is_current(ulna_bytes record, const ulna_session_source *source)
{
    ulna_hash recorded, now;
    for (const char *path; (path = next_file(&record, &recorded));) {
        tell_observer(source, path);
        if (!hash_path(path, source, &now) || !ulna_hash_equal(recorded, now))
            return false;
    }
    return record.size == 0;
}

/* Adds the notes of the program or library that holds this function. Its build ID is among them. */
static int add_own_notes(struct dl_phdr_info *object, size_t size, void *stamp)
{
    (void)size;
    const uintptr_t own = (uintptr_t)add_own_notes - object->dlpi_addr;
    const ElfW(Phdr) *first = object->dlpi_phdr, *end = first + object->dlpi_phnum;
    bool is_own = false;
    for (const ElfW(Phdr) *segment = first; segment < end; segment++)
        is_own |= segment->p_type == PT_LOAD && own - segment->p_vaddr < segment->p_memsz;
    for (const ElfW(Phdr) *segment = first; is_own && segment < end; segment++)
        if (segment->p_type == PT_NOTE) // NOLINTNEXTLINE(performance-no-int-to-ptr)
            ulna_buffer_add(stamp, (const void *)(object->dlpi_addr + segment->p_vaddr), segment->p_memsz);
    return is_own;
}

static void add_word(ulna_buffer *text, const char *word)
{
    ulna_buffer_print(text, "%zu:%s", word ? strlen(word) + 1 : 0, word ? word : "");
}

/* What is likely to exist side by side goes into the name. The rest goes into the stamp, so that an upgrade
 * replaces an entry. */
static bool name_entry(const ulna_session_source *source, const ulna_load_options *options,
                       ulna_cache_entry *entry)
{
    const ulna_model_settings *settings = &source->settings;
    char folder[PATH_MAX] = "";
    if (source->path[0] != '/' && !getcwd(folder, sizeof folder))
        return false;
    ulna_buffer text = {0};
    add_word(&text, folder);
    add_word(&text, source->path);
    add_word(&text, options->backends.at[0]->packed_form);
    add_word(&text, settings->signature);
    for (size_t i = 0; i < settings->outputs.count; i++)
        add_word(&text, settings->outputs.at[i]);
    add_word(&text, NULL);
    for (size_t i = 0; i < settings->state.count; i++)
        add_word(&text, settings->state.at[i]);
    entry->name = ulna_hash_bytes(text.bytes, text.size).low;

    ulna_buffer_print(&text, " %zu %zu", settings->max_opset, options->max_bytes);
    const bool knows_build = dl_iterate_phdr(add_own_notes, &text);
    entry->stamp = ulna_hash_bytes(text.bytes, text.size);
    ulna_free(text.bytes);
    return knows_build && !text.failed;
}

/* The record's size and the record come before the snapshot, as if they were a section of it. */
static uint64_t snapshot_offset(uint64_t record_size)
{
    return ULNA_CACHE_HEADER_BYTES + ulna_snapshot_room(sizeof record_size + record_size);
}

static ulna_blob *map_entry(const ulna_cache_entry *entry)
{
    uint64_t size = 0;
    const int file = ulna_cache_open(entry, &size);
    if (file < 0)
        return NULL;
    ulna_blob *whole =
        size >= snapshot_offset(0) && size <= SIZE_MAX / 2 ? ulna_blob_map(file, (size_t)size, 0) : NULL;
    close(file);
    return whole;
}

/* NULL unless the entry's files are unchanged. */
static ulna_blob *current_snapshot(ulna_blob *whole, const ulna_session_source *source)
{
    const uint64_t *record_size = (const uint64_t *)((const char *)whole->data + ULNA_CACHE_HEADER_BYTES);
    if (*record_size > whole->size || snapshot_offset(*record_size) > whole->size ||
        !is_current((ulna_bytes){(const uint8_t *)(record_size + 1), (size_t)*record_size}, source))
        return NULL;
    const size_t offset = (size_t)snapshot_offset(*record_size);
    return ulna_blob_part(whole, offset, whole->size - offset);
}

static bool start_warm(const ulna_cache_entry *entry, const ulna_session_source *source,
                       const ulna_load_options *options, ulna_model **out)
{
    ulna_blob *whole = map_entry(entry), *snapshot = whole ? current_snapshot(whole, source) : NULL;
    ulna_model_parts parts;
    ulna_error unused;
    const bool has_started = snapshot && ulna_snapshot_read(snapshot, &parts, &unused) == ULNA_OK &&
                             ulna_model_from_parts(&parts, options, out, &unused) == ULNA_OK;
    ulna_blob_release(snapshot);
    ulna_blob_release(whole);
    return has_started;
}

static void keep(const ulna_cache_entry *entry, ulna_bytes record, const ulna_model *model,
                 uint64_t max_bytes)
{
    const uint64_t record_size = record.size, offset = snapshot_offset(record_size);
    ulna_snapshot snapshot;
    ulna_cache_draft draft;
    ulna_error unused;
    if (ulna_snapshot_take(model, &snapshot, &unused) == ULNA_OK &&
        ulna_cache_make_room(entry, offset + snapshot.size, max_bytes) &&
        ulna_cache_begin(entry, &draft, &unused) == ULNA_OK) {
        fwrite(&record_size, sizeof record_size, 1, draft.file);
        fwrite(record.at, 1, record.size, draft.file);
        for (uint64_t at = ULNA_CACHE_HEADER_BYTES + sizeof record_size + record_size; at < offset; at++)
            fputc(0, draft.file);
        ulna_snapshot_write(&snapshot, draft.file);
        (void)ulna_cache_finish(entry, &draft, &unused);
    }
    ulna_snapshot_free(&snapshot);
}

static ulna_status load(const ulna_session_source *source, const ulna_load_options *options, ulna_model **out,
                        ulna_error *err)
{
    ulna_graph *graph;
    ulna_metadata metadata;
    ULNA_TRY(ulna_session_import(source, &graph, &metadata, err));
    return ulna_model_from_graph(graph, &metadata, options, out, err);
}

ulna_status ulna_try_model(const ulna_session_source *source, ulna_model *model, ulna_error *err)
{
    if (!source->wants_trial || ulna_model_describe(model)->was_tried)
        return ULNA_OK;
    const ulna_status status =
        ulna_run_on_noise(model, &(ulna_run_options){.cancel = source->cancel}, 1, &(uint64_t){0}, err);
    /* A model that refuses noise may well take its users' inputs. */
    if (status != ULNA_OK && status != ULNA_INVALID)
        return status;
    ulna_model_note_trial(model);
    return ULNA_OK;
}

static ulna_status start_cold(const ulna_cache_entry *entry, const ulna_session_source *source,
                              const ulna_load_options *options, ulna_model **out, ulna_error *err)
{
    recorder files = {source};
    ulna_session_source observed = *source;
    observed.files = (ulna_file_observer){record_file, &files};
    ulna_status status = load(&observed, options, out, err);
    if (status == ULNA_OK && (status = ulna_try_model(source, *out, err)) != ULNA_OK) {
        ulna_model_release(*out);
        *out = NULL;
    }
    const ulna_bytes record = ulna_buffer_bytes(&files.record);
    /* A file that changed meanwhile may have been read in either state. */
    if (status == ULNA_OK && !files.record.failed && is_current(record, source))
        keep(entry, record, *out, source->cache.max_bytes);
    ulna_free(files.record.bytes);
    return status;
}

ulna_status ulna_load_through_cache(const ulna_session_source *source, const ulna_load_options *options,
                                    ulna_model **out, ulna_error *err)
{
    /* After the first backend there must be only the reference, which packs nothing. */
    const bool may_keep = source->cache.max_bytes && !source->bytes && !options->unfused &&
                          options->backends.count == 2 && options->backends.at[0]->packed_form;
    char *folder = may_keep ? ulna_cache_folder(source->cache.folder, "models") : NULL;
    ulna_cache_entry entry = {.folder = folder, .kind = "model"};
    ulna_status status = ULNA_OK;
    if (!folder || !name_entry(source, options, &entry))
        status = load(source, options, out, err);
    else if (!start_warm(&entry, source, options, out))
        status = start_cold(&entry, source, options, out, err);
    ulna_free(folder);
    return status;
}
