/* Labels in the order of their classes. Where a line may or may not be a label, the count of classes decides.
 */
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/tasks/labels/cells.h"
#include "engine/tasks/labels/classes.h"
#include "engine/tasks/labels/headless.h"
#include "engine/tasks/labels/lines.h"
#include "engine/tasks/labels/words.h"

enum { IN_DOUBT = LABELS_LINE_DOUBTFUL | LABELS_LINE_TITLE };

/* The names on the lines of these kinds. Blank lines at the end count only if all of them are needed. */
static void gather(labels_lines lines, unsigned kinds, size_t classes, ulna_labels *labels)
{
    size_t count = 0, end = 0;
    for (size_t i = 0; i < lines.count; i++) {
        if (!(lines.at[i].kind & kinds))
            continue;
        labels->names[count++] = lines.at[i].text;
        end = lines.at[i].text ? count : end;
    }
    labels->count = end && count == classes ? count : end;
}

static bool is_column_title(const char *text)
{
    return (labels_name_rank(text) || labels_index_rank(text)) && !strpbrk(text, LABELS_SEPARATORS);
}

/* Where the labels start if the lines above are a heading: after the title of a column, which is first or
 * has a blank line above it, or at the first id of Open Images. */
static size_t find_body(labels_lines lines)
{
    for (size_t i = 0, seen = 0; i < lines.count && seen <= LABELS_MAX_TITLE_LINES; i++) {
        if (lines.at[i].kind != LABELS_LINE_LABEL)
            continue;
        if (labels_has_machine_id(lines.at[i].text))
            return i;
        if (is_column_title(lines.at[i].text) && (!seen || lines.at[i - 1].kind == LABELS_LINE_BLANK))
            return i + 1;
        seen++;
    }
    return 0;
}

/* Turns each line's text into its name, and gives the set of kinds that the file has. */
static ulna_status prepare(labels_reader *reader, labels_lines lines, unsigned *present)
{
    const size_t body = find_body(lines);
    const bool has_cells = body < lines.count && labels_has_machine_id(lines.at[body].text);
    labels_column_check check = {0};
    *present = 0;
    for (size_t i = 0; i < lines.count; i++) {
        labels_line *line = &lines.at[i];
        if (has_cells && labels_is_empty_row(line->text))
            line->kind = LABELS_LINE_BLANK;
        if (line->kind == LABELS_LINE_LABEL) {
            line->text = labels_name_in(line->text, i + 1, &check);
            if (line->text && line->text[0] == '"' && line->text[1] && !strchr(line->text + 1, '"'))
                return labels_refuse(reader, i + 1, "has a quote that is not closed");
            if (i < body)
                line->kind = LABELS_LINE_TITLE;
            if (!line->text && has_cells) /* a class without a name */
                line->text = "???";
        }
        if (!line->text || line->kind == LABELS_LINE_BLANK)
            *line = (labels_line){NULL, LABELS_LINE_BLANK};
        *present |= line->kind;
    }
    return labels_refuse_columns(reader, &check);
}

static ulna_status refuse_doubt(labels_reader *reader, labels_lines lines)
{
    size_t i = 0;
    while (!(lines.at[i].kind & IN_DOUBT))
        i++;
    const ulna_excerpt line = ulna_bytes_excerpt(ulna_bytes_of(lines.at[i].text));
    if (lines.at[i].kind == LABELS_LINE_TITLE)
        return labels_refuse(
            reader, i + 1, "may be a heading or the label '%s': remove it, or put an index before each label",
            line.text);
    return labels_refuse(reader, i + 1, "may be a comment or the label '%s': remove it, or put it in quotes",
                         line.text);
}

/* Tries the lines of the kinds `sure` with each choice of those in doubt. Gives how many choices fit the
 * model, and the last of them. */
static size_t try_readings(const labels_reader *reader, labels_lines lines, unsigned sure, unsigned present,
                           ulna_labels *room, unsigned *reading)
{
    static const unsigned choices[] = {0, LABELS_LINE_DOUBTFUL, LABELS_LINE_TITLE, IN_DOUBT};
    size_t fitting = 0;
    for (size_t i = 0; i < ULNA_COUNT(choices); i++) {
        if (choices[i] & ~present)
            continue;
        gather(lines, sure | choices[i], reader->hints.count, room);
        if (labels_would_fit(room, reader->hints)) {
            *reading = sure | choices[i];
            fitting++;
        }
    }
    return fitting;
}

ulna_status labels_read_list(labels_reader *reader, labels_lines lines)
{
    static const unsigned likeliest_first[] = {LABELS_LINE_LABEL, LABELS_LINE_LABEL | LABELS_LINE_BLANK,
                                               LABELS_LINE_LABEL | LABELS_LINE_COMMENT};
    unsigned present, reading = LABELS_LINE_LABEL;
    ULNA_TRY(prepare(reader, lines, &present));
    ulna_labels labels = {ulna_region_new(&reader->scratch, const char *, lines.count)};
    if (!labels.names)
        return ulna_no_memory(reader->err);
    size_t fitting = 0;
    for (size_t i = 0; !fitting && i < (reader->hints.count ? ULNA_COUNT(likeliest_first) : 1); i++)
        fitting = try_readings(reader, lines, likeliest_first[i], present, &labels, &reading);
    if (fitting != 1 && (present & IN_DOUBT) && !reader->only_counts)
        return refuse_doubt(reader, lines);
    gather(lines, reading, reader->hints.count, &labels);
    for (size_t i = 0; i < labels.count; i++)
        labels_add(reader, labels.names[i], LABELS_NO_INDEX, i + 1);
    return ULNA_OK;
}

ulna_status labels_read_row(labels_reader *reader, char *text, char separator, size_t line)
{
    labels_row row = {text, separator};
    for (labels_cell cell; labels_next_cell(&row, &cell);) {
        char *name = labels_cell_copy(cell, &reader->scratch);
        if (!name)
            return ulna_no_memory(reader->err);
        labels_add(reader, labels_clean(name), LABELS_NO_INDEX, line);
    }
    if (row.has_open_quote)
        return labels_refuse(reader, line, "has a quote that is not closed");
    ulna_labels labels;
    ULNA_TRY(labels_place(reader, &labels));
    if (reader->only_counts || labels_would_fit(&labels, reader->hints))
        return ULNA_OK;
    return labels_refuse(reader, line,
                         "may be one label or %zu: put it in quotes, or each label on a line of its own",
                         labels.count);
}
