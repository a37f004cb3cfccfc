#include "engine/tasks/labels/reader.h"

#include "engine/base/util.h"

typedef struct {
    const char *name;
    size_t index, place;
} entry;

void labels_add(labels_reader *reader, const char *name, size_t index, size_t place)
{
    ulna_buffer_add(&reader->entries, &(entry){name, index, place}, sizeof(entry));
}

ulna_status labels_place(labels_reader *reader, ulna_labels *labels)
{
    ULNA_TRY(ulna_buffer_status(&reader->entries, reader->err));
    const entry *entries = (const entry *)reader->entries.bytes;
    const size_t count = reader->entries.size / sizeof(entry);
    const bool has_indices = count && entries[0].index != LABELS_NO_INDEX;
    size_t classes = has_indices ? 0 : count;
    for (size_t i = 0; i < count; i++) {
        if (has_indices != (entries[i].index != LABELS_NO_INDEX))
            return labels_refuse(reader, entries[has_indices ? i : 0].place,
                                 "has no index, though other labels have one");
        if (has_indices && entries[i].index >= LABELS_MAX_INDEX)
            return labels_refuse(reader, entries[i].place, "has an index above %d", LABELS_MAX_INDEX - 1);
        if (has_indices)
            classes = ULNA_MAX(classes, entries[i].index + 1);
    }
    const char **names = ulna_region_new(&reader->scratch, const char *, classes);
    if (!names)
        return ulna_no_memory(reader->err);
    for (size_t i = 0; i < count; i++) {
        const size_t index = has_indices ? entries[i].index : i;
        if (names[index])
            return labels_refuse(reader, entries[i].place, "repeats the index %zu", index);
        /* A class that is listed without a name still shows where the indices start. */
        names[index] = entries[i].name ? entries[i].name : "???";
    }
    *labels = (ulna_labels){names, classes, has_indices};
    return ULNA_OK;
}
