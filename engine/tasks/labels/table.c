/* A table with a heading, whose titles tell the column of names and the column of indices. */
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/tasks/labels/cells.h"
#include "engine/tasks/labels/forms.h"
#include "engine/tasks/labels/words.h"

/* How many cells a row has of each kind. */
typedef struct {
    size_t all, filled, numbers, name_titles, index_titles;
} cell_counts;

static cell_counts count_cells(const char *line, char separator)
{
    cell_counts counts = {0};
    labels_row row = {line, separator};
    for (labels_cell cell; labels_next_cell(&row, &cell); counts.all++) {
        if (labels_cell_is_empty(cell))
            continue;
        const bool is_one_title = cell.start + strcspn(cell.start, LABELS_SEPARATORS "\n") >= cell.end;
        counts.filled++;
        counts.numbers += labels_cell_is_index(cell, &(size_t){0});
        counts.name_titles += is_one_title && labels_name_rank(cell.start);
        counts.index_titles += is_one_title && labels_index_rank(cell.start);
    }
    return counts;
}

/* Labels have commas too, as in "label, tag", so the next line must bear a heading out. */
static bool is_heading(const char *line, char separator, bool is_first)
{
    const cell_counts heading = count_cells(line, separator);
    if (heading.filled < 2 || heading.numbers || ulna_is_digit((uint8_t)*line))
        return false;
    const cell_counts next = count_cells(labels_next_line(line), separator);
    /* Lines such as "0: cat" need no more of their heading than that it is one. */
    if (next.all < 2)
        return heading.name_titles && heading.index_titles &&
               !ulna_is_digit((uint8_t)*labels_next_line(line));
    if (next.numbers)
        return heading.name_titles || heading.index_titles || (heading.all > 2 && next.all == heading.all);
    return heading.name_titles && (is_first || heading.index_titles || next.all == heading.all);
}

static const char *find_heading(const char *text, char *separator)
{
    const char *line = labels_first_line(text);
    for (size_t i = 0; *line && i <= LABELS_MAX_TITLE_LINES; i++, line = labels_next_line(line)) {
        for (const char *candidate = LABELS_SEPARATORS; *candidate; candidate++) {
            *separator = *candidate;
            if (is_heading(line, *candidate, i == 0))
                return line;
            /* A row of a table that has no heading. */
            if (count_cells(line, *candidate).numbers || *line == '/')
                return NULL;
        }
    }
    return NULL;
}

bool labels_are_table(const char *text)
{
    return find_heading(text, &(char){0}) != NULL;
}

typedef struct {
    labels_cell title, cell; /* the cell of the latest row */
    size_t filled, numbers, lowest, highest;
    bool is_out_of_order;
} column;

typedef struct {
    labels_reader *reader;
    char separator;
    const char *heading;
    size_t heading_line, rows;
    column *columns;
    size_t column_count;
    const column *names, *indices;
} table;

typedef struct {
    const char *at;
    size_t line;
} row_cursor;

static void advance(row_cursor *cursor, const char *to)
{
    for (; cursor->at < to; cursor->at++)
        cursor->line += *cursor->at == '\n';
}

/* A line that starts with # is a row if it starts with a name, as in "#1,0". */
static bool is_comment(const table *sheet, const char *line)
{
    return labels_has_comment_mark(line) &&
           !(labels_mark_is_doubtful(line) && labels_name_rank(sheet->heading) &&
             count_cells(line, sheet->separator).all > 1);
}

/* Puts a row's cells in their columns. What goes past the last column joins it, as in 0,tench, Tinca tinca.
 */
static size_t cut_row(table *sheet, labels_row *row, bool *overflows)
{
    size_t count = 0, filled = 0;
    *overflows = false;
    for (labels_cell cell; labels_next_cell(row, &cell); filled += !labels_cell_is_empty(cell)) {
        if (count < sheet->column_count) {
            sheet->columns[count++].cell = cell;
        } else if (!labels_cell_is_empty(cell)) {
            sheet->columns[count - 1].cell.end = cell.end;
            *overflows = true;
        }
    }
    return filled ? count : 0;
}

typedef ulna_status row_visitor(table *sheet, size_t cells, bool overflows, size_t line);

static ulna_status visit_rows(table *sheet, row_visitor *visit)
{
    const size_t heading_length = strcspn(sheet->heading, "\n");
    row_cursor cursor = {sheet->heading, sheet->heading_line};
    while (*cursor.at) {
        labels_row row = {cursor.at, sheet->separator};
        const size_t length = strcspn(cursor.at, "\n");
        const bool is_heading = length == heading_length && strncmp(cursor.at, sheet->heading, length) == 0;
        if (is_heading || is_comment(sheet, cursor.at)) {
            row.at += length;
        } else {
            bool overflows;
            const size_t cells = cut_row(sheet, &row, &overflows);
            if (row.has_open_quote)
                return labels_refuse(sheet->reader, cursor.line, "has a quote that is not closed");
            if (cells)
                ULNA_TRY(visit(sheet, cells, overflows, cursor.line));
        }
        advance(&cursor, row.at + (*row.at == '\n'));
    }
    return ULNA_OK;
}

static ulna_status survey_row(table *sheet, size_t cells, bool overflows, size_t line)
{
    (void)overflows, (void)line;
    sheet->rows++;
    for (size_t i = 0, index; i < cells; i++) {
        column *seen = &sheet->columns[i];
        seen->filled += !labels_cell_is_empty(seen->cell);
        if (!labels_cell_is_index(seen->cell, &index))
            continue;
        seen->is_out_of_order |= index < seen->highest;
        seen->lowest = seen->numbers++ ? ULNA_MIN(seen->lowest, index) : index;
        seen->highest = ULNA_MAX(seen->highest, index);
    }
    return ULNA_OK;
}

static bool holds_numbers(const column *candidate)
{
    return 2 * candidate->numbers > candidate->filled;
}

static bool holds_text(const column *candidate)
{
    return candidate->filled && !holds_numbers(candidate);
}

/* Beside a column of text, numbers under "label" or "class" are indices. So are those of the first column,
 * whatever its title, if they start at 0 or 1. */
static const column *find_indices(const table *sheet)
{
    const column *titled = NULL, *likely = NULL, *first = sheet->columns;
    size_t best_rank = 0;
    bool has_text = false;
    for (const column *each = first; each < first + sheet->column_count; each++) {
        const char *title = each->title.start;
        if (each->numbers && labels_index_rank(title) > best_rank) {
            titled = each;
            best_rank = labels_index_rank(title);
        }
        if (holds_numbers(each) && (labels_is_title(title, "label") || labels_is_title(title, "class")))
            likely = each;
        has_text |= holds_text(each);
    }
    if (titled || (likely && has_text))
        return titled ? titled : likely;
    return holds_numbers(first) && first->lowest <= 1 && !labels_name_rank(first->title.start) ? first : NULL;
}

static ulna_status find_columns(table *sheet)
{
    sheet->indices = find_indices(sheet);
    size_t best_rank = 0, others = 0;
    for (const column *each = sheet->columns; each < sheet->columns + sheet->column_count; each++) {
        if (each == sheet->indices || labels_cell_is_empty(each->title))
            continue;
        const bool numbers_the_rows = each->numbers == sheet->rows && each->lowest <= 1 &&
                                      each->highest - each->lowest + 1 == sheet->rows;
        const size_t rank = labels_name_rank(each->title.start);
        if (!sheet->indices && !rank && numbers_the_rows && each->is_out_of_order)
            return labels_refuse(sheet->reader, sheet->heading_line,
                                 "heads a column that may hold indices; call it 'index', or remove it");
        if (rank > best_rank || !sheet->names) {
            sheet->names = each;
            best_rank = rank;
        }
        others++;
    }
    if (!sheet->names || (!best_rank && others > 1))
        return labels_refuse(sheet->reader, sheet->heading_line,
                             "has %zu columns, expected one of them to be headed 'name'",
                             others + (sheet->indices != NULL));
    return ULNA_OK;
}

static ulna_status add_row(table *sheet, size_t cells, bool overflows, size_t line)
{
    labels_reader *reader = sheet->reader;
    const column *last = &sheet->columns[cells - 1];
    if (cells == 1 || sheet->names > last || (sheet->indices && sheet->indices > last))
        return labels_refuse(reader, line, "has %zu of the heading's %zu columns", cells,
                             sheet->column_count);
    if (overflows && (sheet->names != last || *last->cell.start == '"'))
        return labels_refuse(
            reader, line, "has more than the heading's %zu columns; put quotes around a name with '%c' in it",
            sheet->column_count, sheet->separator);
    size_t index = LABELS_NO_INDEX;
    if (sheet->indices && !labels_cell_is_index(sheet->indices->cell, &index))
        return labels_refuse(reader, line, "has no whole number from 0 for its index");
    char *name = labels_cell_copy(sheet->names->cell, &reader->scratch);
    if (!name)
        return ulna_no_memory(reader->err);
    char *comment = sheet->names == last ? labels_find_comment(name) : NULL;
    if (comment && !labels_comment_is_doubtful(comment))
        *comment = '\0';
    labels_add(reader, labels_clean(name), index, line);
    return ULNA_OK;
}

ulna_status labels_read_table(labels_reader *reader, const char *text)
{
    table sheet = {.reader = reader};
    sheet.heading = find_heading(text, &sheet.separator);
    row_cursor cursor = {text, 1};
    advance(&cursor, sheet.heading);
    sheet.heading_line = cursor.line;
    sheet.columns =
        ulna_region_new(&reader->scratch, column, count_cells(sheet.heading, sheet.separator).all);
    if (!sheet.columns)
        return ulna_no_memory(reader->err);
    labels_row row = {sheet.heading, sheet.separator};
    for (labels_cell title; labels_next_cell(&row, &title);)
        sheet.columns[sheet.column_count++].title = title;
    if (row.has_open_quote || row.at != sheet.heading + strcspn(sheet.heading, "\n"))
        return labels_refuse(reader, sheet.heading_line, "has a quote that is not closed");
    ULNA_TRY(visit_rows(&sheet, survey_row));
    ULNA_TRY(find_columns(&sheet));
    if (!sheet.names->filled)
        return labels_refuse(reader, sheet.heading_line, "is a heading with no names under it");
    return visit_rows(&sheet, add_row);
}
