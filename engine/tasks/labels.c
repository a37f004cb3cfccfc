#include "engine/tasks/labels.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "engine/base/text.h"
#include "engine/base/util.h"

enum { MAX_INDEX = 1 << 20, IMAGENET_CLASSES = 1000 };

/* Without the spaces around it, or the quotes that a spreadsheet adds. NULL when nothing is left. */
static char *clean(char *text)
{
    text = ulna_trim(text);
    const ulna_bytes kept = ulna_bytes_of(text);
    const bool is_quoted = kept.size >= 2 && text[0] == '"' && strchr(text + 1, '"') == text + kept.size - 1;
    if (is_quoted)
        text[kept.size - 1] = 0;
    return text[is_quoted] ? text + is_quoted : NULL;
}

/* The lines of a file, cleaned. */
static ulna_status split(ulna_bytes file, ulna_region *region, ulna_labels *lines, ulna_error *err)
{
    char *text;
    const ulna_status status = ulna_text_read(file, true, region, &text, err);
    if (status != ULNA_OK)
        return ulna_fail_in(err, status, "the labels");
    size_t most = 2; /* with room for a background class */
    for (const char *at = text; *at; at++)
        most += *at == '\n';
    *lines = (ulna_labels){ulna_region_new(region, const char *, most)};
    if (!lines->names)
        return ulna_no_memory(err);
    while (text && *text)
        lines->names[lines->count++] = clean(strsep(&text, "\n"));
    return ULNA_OK;
}

/* Blank lines mean nothing, unless the classes come out right only when each stands for one. */
static void drop_blank_lines(ulna_labels *lines, size_t classes)
{
    size_t filled = 0, end = 0;
    for (size_t i = 0; i < lines->count; i++) {
        filled += lines->names[i] != NULL;
        end = lines->names[i] ? i + 1 : end;
    }
    if (classes && filled && filled < classes && (end == classes || lines->count == classes)) {
        lines->count = classes;
        return;
    }
    lines->count = 0;
    for (size_t i = 0; i < end; i++)
        if (lines->names[i])
            lines->names[lines->count++] = lines->names[i];
}

/* The label after "12 ", "12:" or the like, or NULL when the line is not of that form. */
static char *after_index(const char *line, size_t *index)
{
    char *end;
    const bool is_quoted = line[0] == '"';
    line += is_quoted;
    *index = strtoul(line, &end, 10);
    if (is_quoted && *end++ != '"')
        return NULL;
    size_t gap = strspn(end, " \t");
    gap += end[gap] && (strchr(":,;=", end[gap]) || (strchr(".)", end[gap]) && end[gap + 1] == ' '));
    return ulna_is_digit((uint8_t)line[0]) && gap && end[gap] && *index < MAX_INDEX ? end + gap : NULL;
}

typedef struct {
    size_t lowest, highest;
    size_t first_line; /* past any titles, and a heading such as "id,name" */
} index_column;

/* Labels such as "5 euro" and "10 euro" are told from indices by the count of classes. */
static bool find_index_column(const ulna_labels *lines, size_t classes, index_column *column)
{
    size_t headings = 0, count = 0, index;
    *column = (index_column){SIZE_MAX};
    for (size_t i = 0; i < lines->count; i++) {
        if (!lines->names[i])
            continue;
        if (after_index(lines->names[i], &index)) {
            column->lowest = ULNA_MIN(column->lowest, index);
            column->highest = ULNA_MAX(column->highest, index);
            count++;
        } else if (count) {
            return false;
        } else {
            headings++;
            column->first_line = i + 1;
        }
    }
    if (!count || (headings && (count <= headings || column->lowest > (count == classes))))
        return false;
    return !classes || column->lowest == 0 || column->highest < classes + (column->lowest == 1);
}

/* The next cell of a table's row, which it cuts up. NULL when that is empty, or the row has ended. */
static char *next_cell(char **row, char separator)
{
    char *cell = *row, *end = cell;
    for (bool is_quoted = false; *end && (is_quoted || *end != separator); end++)
        is_quoted ^= *end == '"';
    *row = end + (*end != 0);
    *end = 0;
    return clean(cell);
}

typedef struct {
    char separator; /* 0 when all that follows the index is the label */
    size_t place;   /* among the cells after the index */
} name_column;

/* Only a heading tells further columns from a label with a comma in it. */
static ulna_status find_name_column(char *heading, name_column *column, ulna_error *err)
{
    static const char *const titles[] = {"display_name", "name", "label", "class_name", "class"};
    const char separator = heading[strcspn(heading, ",;\t")];
    *column = (name_column){0};
    if (!separator || strchr(heading, separator) == strrchr(heading, separator))
        return ULNA_OK;
    size_t best = ULNA_COUNT(titles), titled = 0;
    next_cell(&heading, separator);
    for (size_t place = 0; *heading; place++) {
        const char *title = next_cell(&heading, separator);
        titled += title != NULL;
        for (size_t i = 0; title && i < best; i++)
            if (ulna_is_word(title, titles[i]))
                best = i, column->place = place;
    }
    column->separator = separator;
    if (best == ULNA_COUNT(titles) && titled > 1)
        return ulna_fail(err, ULNA_INVALID,
                         "the labels have %zu columns, expected one of them to be headed 'name'", titled + 1);
    return ULNA_OK;
}

static char *name_in(char *cells, name_column column)
{
    for (size_t i = 0; i < column.place; i++)
        next_cell(&cells, column.separator);
    return next_cell(&cells, column.separator);
}

static ulna_status place_by_index(const ulna_labels *lines, const index_column *column,
                                  ulna_label_hints hints, ulna_region *region, ulna_labels *labels,
                                  ulna_error *err)
{
    const bool from_one =
        column->lowest == 1 && (hints.count ? column->highest == hints.count : hints.no_background);
    const size_t count = column->highest + 1 - from_one;
    name_column names = {0};
    if (column->first_line)
        ULNA_TRY(find_name_column((char *)lines->names[column->first_line - 1], &names, err));
    *labels = (ulna_labels){ulna_region_new(region, const char *, count), count, true};
    if (!labels->names)
        return ulna_no_memory(err);
    for (size_t i = column->first_line, index; i < lines->count; i++) {
        char *name = lines->names[i] ? after_index(lines->names[i], &index) : NULL;
        if (name && labels->names[index - from_one])
            return ulna_fail(err, ULNA_INVALID, "line %zu of the labels repeats the index %zu", i + 1, index);
        if (name)
            labels->names[index - from_one] = name_in(name, names);
    }
    return ULNA_OK;
}

static bool is_background(const char *name)
{
    static const char *const names[] = {"???", "background", "__background__", "_background_", "dummy"};
    for (size_t i = 0; name && i < ULNA_COUNT(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

ulna_status ulna_labels_read(ulna_bytes text, ulna_label_hints hints, ulna_region *region,
                             ulna_labels *labels, ulna_error *err)
{
    ulna_labels lines;
    index_column column;
    ULNA_TRY(split(text, region, &lines, err));
    if (find_index_column(&lines, hints.count, &column))
        return place_by_index(&lines, &column, hints, region, labels, err);
    drop_blank_lines(&lines, hints.count);
    *labels = lines;
    if (!lines.count)
        return ULNA_OK;
    /* Label lists go around both with and without a background class first. */
    const bool has_background = is_background(lines.names[0]);
    if (has_background && (hints.count ? lines.count == hints.count + 1 : hints.no_background)) {
        labels->names++;
        labels->count--;
    } else if (!has_background && lines.count == IMAGENET_CLASSES && hints.count == IMAGENET_CLASSES + 1) {
        memmove((void *)(labels->names + 1), (const void *)labels->names,
                labels->count++ * sizeof(const char *));
        labels->names[0] = "background";
    }
    return ULNA_OK;
}

ulna_status ulna_labels_count(ulna_bytes text, size_t *count, ulna_error *err)
{
    ulna_region scratch = {0};
    ulna_labels labels = {0};
    const ulna_status status =
        ulna_labels_read(text, (ulna_label_hints){.no_background = true}, &scratch, &labels, err);
    ulna_region_free(&scratch);
    *count = labels.count;
    return status;
}

const char *ulna_label(const ulna_labels *labels, int64_t index)
{
    const char *name = index >= 0 && (uint64_t)index < labels->count ? labels->names[index] : NULL;
    return name && strcmp(name, "???") != 0 ? name : NULL;
}
