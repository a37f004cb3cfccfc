/* The reader of a file's form lists its entries. They are then placed by their indices, and fitted to the
 * model's classes. */
#include "engine/tasks/labels.h"

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/tasks/labels/classes.h"
#include "engine/tasks/labels/forms.h"

/* Text that was copied from Markdown has ``` above and below it. Every form takes ### for a comment. */
static void comment_out_fences(char *text)
{
    for (char *fence = strstr(text, "```"); fence; fence = strstr(fence + 1, "```"))
        if (fence == text || fence[-1] == '\n')
            memset(fence, '#', strlen("```"));
}

static ulna_status read_entries(labels_reader *reader, ulna_bytes file)
{
    char *text;
    ULNA_TRY(ulna_text_read(file, true, &reader->scratch, &text, reader->err));
    if (reader->hints.is_alphabet)
        return labels_read_alphabet(reader, file);
    comment_out_fences(text);
    if (labels_are_json(text))
        return labels_read_json(reader, text);
    if (labels_are_yaml(text))
        return labels_read_yaml(reader, text);
    if (labels_are_pbtxt(text))
        return labels_read_pbtxt(reader, text);
    if (labels_are_table(text))
        return labels_read_table(reader, text);
    return labels_read_lines(reader, text);
}

static ulna_status read_labels(labels_reader *reader, ulna_bytes file, ulna_labels *labels)
{
    ULNA_TRY(read_entries(reader, file));
    ULNA_TRY(labels_place(reader, labels));
    return reader->hints.is_alphabet ? ULNA_OK : labels_fit(reader, labels);
}

/* Only the names outlive the reading, since a file may hold much else. */
static ulna_status keep(const ulna_labels *read, ulna_region *region, ulna_labels *labels, ulna_error *err)
{
    const char **names = ulna_region_new(region, const char *, read->count);
    if (!names)
        return ulna_no_memory(err);
    for (size_t i = 0; i < read->count; i++) {
        if (!read->names[i])
            continue;
        names[i] = ulna_region_copy(region, read->names[i], strlen(read->names[i]));
        if (!names[i])
            return ulna_no_memory(err);
    }
    *labels = (ulna_labels){names, read->count, read->has_indices};
    return ULNA_OK;
}

static ulna_status finish(labels_reader *reader, ulna_status status)
{
    ulna_free(reader->entries.bytes);
    ulna_region_free(&reader->scratch);
    return status == ULNA_OK ? ULNA_OK : ulna_fail_in(reader->err, status, "the labels");
}

ulna_status ulna_labels_read(ulna_bytes text, ulna_label_hints hints, ulna_region *region,
                             ulna_labels *labels, ulna_error *err)
{
    labels_reader reader = {.hints = hints, .err = err};
    ulna_labels read = {0};
    const ulna_status status = read_labels(&reader, text, &read);
    return finish(&reader, status == ULNA_OK ? keep(&read, region, labels, err) : status);
}

ulna_status ulna_labels_count(ulna_bytes text, size_t *count, ulna_error *err)
{
    labels_reader reader = {.hints.no_background = true, .only_counts = true, .err = err};
    ulna_labels read = {0};
    const ulna_status status = read_labels(&reader, text, &read);
    *count = status == ULNA_OK ? read.count : 0;
    return finish(&reader, status);
}

const char *ulna_label(const ulna_labels *labels, int64_t index)
{
    const char *name = index >= 0 && (uint64_t)index < labels->count ? labels->names[index] : NULL;
    return name && strcmp(name, "???") != 0 ? name : NULL;
}
