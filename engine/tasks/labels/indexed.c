/* Lines with an index before the label, as in "0 cat", or after it, as in "cat,0". */
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/tasks/labels/cells.h"
#include "engine/tasks/labels/classes.h"
#include "engine/tasks/labels/headless.h"
#include "engine/tasks/labels/lines.h"
#include "engine/tasks/labels/words.h"

typedef struct {
    size_t index;
    char *name, *name_end; /* empty when the line has only an index */
    bool has_cells;        /* a table's separator parts the two */
} indexed_line;

typedef bool line_parser(char *text, indexed_line *parsed);

/* After "12 ", "12:", "12. " or the like. */
static bool parse_index_first(char *text, indexed_line *parsed)
{
    const char *digits_end = labels_read_index(text, &parsed->index);
    if (!digits_end || parsed->index == LABELS_MAX_INDEX)
        return false;
    char *end = text + (digits_end - text);
    size_t gap = strspn(end, " \t");
    parsed->has_cells = *end == '\t' || (end[gap] && strchr(LABELS_SEPARATORS, end[gap]));
    gap += end[gap] && (strchr(":,;=|", end[gap]) || (strchr(".)", end[gap]) && end[gap + 1] == ' '));
    parsed->name = end + gap;
    parsed->name_end = end + strlen(end);
    return gap || !*end;
}

/* A space does not part them here, since "lane 1" is a label. */
static bool parse_index_last(char *text, indexed_line *parsed)
{
    char *end = text + strlen(text);
    while (end > text && (ulna_is_digit((uint8_t)end[-1]) || end[-1] == '"' || end[-1] == ' '))
        end--;
    if (end < text + 2 || !strchr(LABELS_SEPARATORS ":=", end[-1]))
        return false;
    *parsed = (indexed_line){.name = text, .name_end = end - 1, .has_cells = !strchr(":=", end[-1])};
    return labels_is_index(end + strspn(end, " "), &parsed->index) && parsed->index < LABELS_MAX_INDEX;
}

typedef struct {
    size_t count, named, lowest, highest; /* of the lines with an index */
    size_t titles, last_title;            /* the lines before those, and the last one's number */
    size_t strays, first_stray;           /* the lines without one among them, and the first one's number */
    bool has_cells, is_headed;
} survey;

static bool parse_line(const labels_line *line, line_parser *parse, indexed_line *parsed)
{
    return (line->kind & (LABELS_LINE_LABEL | LABELS_LINE_DOUBTFUL)) && parse(line->text, parsed);
}

/* Whether its first word is a title, as in "id name". */
static bool is_heading(const char *text)
{
    char word[16] = {0};
    const size_t length = strcspn(text, " ");
    memcpy(word, text, ULNA_MIN(length, sizeof word - 1));
    return labels_index_rank(word) || (labels_name_rank(word) && text[length]);
}

/* A spreadsheet's error in the place of an index, such as #N/A or #REF!, is no comment. */
static bool is_row(const labels_line *line)
{
    if (line->kind != LABELS_LINE_DOUBTFUL)
        return line->kind == LABELS_LINE_LABEL && !labels_is_empty_row(line->text);
    const size_t length = strspn(line->text + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    return length >= 3 && (strncmp(line->text, "#N/A", 4) == 0 || line->text[1 + length] == '!' ||
                           line->text[1 + length] == '?');
}

static survey survey_lines(labels_lines lines, line_parser *parse)
{
    survey found = {.lowest = SIZE_MAX};
    for (size_t i = 0; i < lines.count; i++) {
        indexed_line parsed;
        if (parse_line(&lines.at[i], parse, &parsed)) {
            found.lowest = ULNA_MIN(found.lowest, parsed.index);
            found.highest = ULNA_MAX(found.highest, parsed.index);
            found.count++;
            found.named += parsed.name != parsed.name_end;
            found.has_cells = parsed.has_cells && (found.has_cells || found.count == 1);
        } else if (!is_row(&lines.at[i])) {
            continue;
        } else if (!found.count) {
            found.titles++;
            found.last_title = i + 1;
            found.is_headed = is_heading(lines.at[i].text);
        } else if (found.strays++ == 0) {
            found.first_stray = i + 1;
        }
    }
    return found;
}

/* Labels such as "5 euro" and "10 euro" are told from indices by the count of classes. */
static bool are_indices(const survey *found, size_t classes)
{
    if (2 * found->named <= found->count)
        return false;
    const bool may_start_at_one = found->count == classes || found->is_headed || found->has_cells;
    if (found->titles &&
        ((found->count <= found->titles && !found->is_headed) || found->lowest > may_start_at_one))
        return false;
    const bool are_coco_ids = classes == LABELS_COCO_CLASSES && found->highest == LABELS_COCO_IDS;
    return !classes || found->lowest == 0 || found->highest < classes + (found->lowest == 1) ||
           (found->lowest == 1 && (are_coco_ids || found->has_cells));
}

/* "0 fingers", "1 finger" and "fist" are labels if there are as many classes. */
static bool is_damaged(const labels_reader *reader, const survey *found)
{
    if (found->named <= found->strays + found->titles)
        return false;
    const size_t lines = found->count + found->strays + found->titles;
    return found->has_cells ? found->lowest <= 1
                            : found->lowest == 0 && reader->hints.count != lines && !reader->only_counts;
}

/* The line above index 1 is a heading, or class 0 without its index, or a label like those after it. */
static bool starts_in_doubt(const labels_reader *reader, const survey *found)
{
    const size_t classes = reader->hints.count;
    if (!found->titles || found->lowest != 1 || found->named <= found->titles || found->strays)
        return false;
    const bool are_all_labels = !found->has_cells && classes == found->count + found->titles;
    return !found->is_headed && found->count != classes && !are_all_labels && !reader->only_counts;
}

static ulna_status add_lines(labels_reader *reader, labels_lines lines, line_parser *parse)
{
    labels_column_check check = {0};
    for (size_t i = 0; i < lines.count; i++) {
        indexed_line parsed;
        if (!parse_line(&lines.at[i], parse, &parsed))
            continue;
        *parsed.name_end = '\0';
        labels_add(reader, labels_name_in(parsed.name, i + 1, &check), parsed.index, i + 1);
    }
    return labels_refuse_columns(reader, &check);
}

/* Numbers at the ends of labels are indices only if they start at 0 or 1 and have few gaps. */
static bool ends_with_indices(const survey *found)
{
    return found->count > 1 && found->lowest <= 1 && found->highest <= 2 * found->count;
}

ulna_status labels_read_indexed(labels_reader *reader, labels_lines lines, bool *has_indices)
{
    *has_indices = false;
    line_parser *parse = parse_index_first;
    survey found = survey_lines(lines, parse);
    if (found.count < found.strays + found.titles + !found.is_headed) {
        parse = parse_index_last;
        found = survey_lines(lines, parse);
        if (!ends_with_indices(&found))
            return ULNA_OK;
    }
    if (starts_in_doubt(reader, &found))
        return labels_refuse(reader, found.last_title,
                             "may be a heading or a label: remove it, or give it an index");
    if (!are_indices(&found, reader->hints.count))
        return ULNA_OK;
    if (found.strays && is_damaged(reader, &found))
        return labels_refuse(reader, found.first_stray, "has no index, though other labels have one");
    *has_indices = !found.strays;
    return *has_indices ? add_lines(reader, lines, parse) : ULNA_OK;
}
