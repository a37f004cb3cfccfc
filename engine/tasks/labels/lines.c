/* Splits a file into lines, and tells a list from lines with indices and from one row of names. */
#include "engine/tasks/labels/lines.h"

#include "engine/base/text.h"
#include "engine/tasks/labels/cells.h"
#include "engine/tasks/labels/forms.h"
#include "engine/tasks/labels/words.h"

static ulna_status cut_comment(labels_reader *reader, char *text, size_t line)
{
    char *comment = labels_find_comment(text);
    if (!comment)
        return ULNA_OK;
    if (labels_comment_is_doubtful(comment))
        return labels_refuse(reader, line,
                             "ends in '%s': put the label in quotes, or two spaces before a comment",
                             ulna_bytes_excerpt(ulna_bytes_of(comment)).text);
    *comment = '\0';
    ulna_trim(text);
    return ULNA_OK;
}

static ulna_status split(labels_reader *reader, char *text, labels_lines *lines)
{
    size_t most = 1;
    for (const char *at = text; *at; at++)
        most += *at == '\n';
    *lines = (labels_lines){ulna_region_new(&reader->scratch, labels_line, most)};
    if (!lines->at)
        return ulna_no_memory(reader->err);
    while (text && *text) {
        labels_line *line = &lines->at[lines->count++];
        line->text = ulna_trim(strsep(&text, "\n"));
        if (labels_has_comment_mark(line->text)) {
            /* A lone # goes on with the comment above it. */
            const bool goes_on = !line->text[1] && line > lines->at && line[-1].kind == LABELS_LINE_COMMENT;
            line->kind =
                labels_mark_is_doubtful(line->text) && !goes_on ? LABELS_LINE_DOUBTFUL : LABELS_LINE_COMMENT;
        } else if (lines->count == 1 && strncmp(line->text, "sep=", strlen("sep=")) == 0) {
            line->kind = LABELS_LINE_COMMENT; /* Excel's */
        } else {
            ULNA_TRY(cut_comment(reader, line->text, lines->count));
            line->kind =
                !line->text[0] || strcmp(line->text, "\"\"") == 0 ? LABELS_LINE_BLANK : LABELS_LINE_LABEL;
        }
    }
    return ULNA_OK;
}

/* Spreadsheets end each line with the separators of their empty columns, and lists from programs end each
 * but the last with a comma. */
static void cut_empty_cells(labels_lines lines, char separator)
{
    const char separators[] = {separator, ' ', '\0'};
    size_t ended = 0, open = 0;
    for (size_t i = 0; i < lines.count; i++) {
        const char *text = lines.at[i].text;
        if (lines.at[i].kind != LABELS_LINE_LABEL || !text[strspn(text, separators)])
            continue;
        if (open)
            return;
        if (text[strlen(text) - 1] == separator)
            ended++;
        else
            open++;
    }
    for (labels_line *line = lines.at; ended && line < lines.at + lines.count; line++) {
        size_t length = strlen(line->text);
        while (length && strchr(separators, line->text[length - 1]))
            line->text[--length] = '\0';
        if (!length)
            line->kind = LABELS_LINE_BLANK;
    }
}

/* The separator of a file's only line, or 0. "0,cat" is an index and its label, but "0,1,2" is a row. */
static char find_row(labels_lines lines, size_t *place)
{
    size_t count = 0, index;
    for (size_t i = 0; i < lines.count; i++) {
        if (lines.at[i].kind & (LABELS_LINE_LABEL | LABELS_LINE_DOUBTFUL)) {
            *place = i;
            count++;
        }
    }
    for (const char *separator = LABELS_SEPARATORS; count == 1 && *separator; separator++) {
        labels_row row = {lines.at[*place].text, *separator};
        labels_cell first, second;
        if (!labels_next_cell(&row, &first) || !labels_next_cell(&row, &second))
            continue;
        const char *rest = labels_read_index(first.start, &index);
        const bool is_indexed = rest && index <= 1 && strchr(LABELS_SEPARATORS " :", *rest) &&
                                (rest != first.end || row.has_ended) &&
                                !ulna_is_digit((uint8_t)*second.start);
        if (!is_indexed && *first.start != '/')
            return *separator;
    }
    return 0;
}

ulna_status labels_read_lines(labels_reader *reader, char *text)
{
    labels_lines lines;
    ULNA_TRY(split(reader, text, &lines));
    cut_empty_cells(lines, ',');
    cut_empty_cells(lines, ';');
    size_t place = 0;
    const char separator = find_row(lines, &place);
    if (separator && reader->hints.count != 1)
        return labels_read_row(reader, lines.at[place].text, separator, place + 1);
    bool has_indices;
    ULNA_TRY(labels_read_indexed(reader, lines, &has_indices));
    return has_indices ? ULNA_OK : labels_read_list(reader, lines);
}
