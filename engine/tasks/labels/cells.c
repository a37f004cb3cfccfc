#include "engine/tasks/labels/cells.h"

#include "engine/base/text.h"
#include "engine/tasks/labels/words.h"

/* Just past the quote that closes the one at `open`, or NULL. If a quote on a later line has more of a cell
 * after it, it is the opening of another. */
static const char *past_quotes(const char *open, char separator)
{
    const char *close = strchr(open + 1, '"');
    while (close && close[1] == '"')
        close = strchr(close + 2, '"');
    if (!close)
        return NULL;
    const bool ends_cell = !close[1] || close[1] == '\n' || close[1] == separator;
    return ends_cell || !memchr(open, '\n', (size_t)(close - open)) ? close + 1 : NULL;
}

bool labels_next_cell(labels_row *row, labels_cell *cell)
{
    if (row->has_ended)
        return false;
    const char *start = row->at + strspn(row->at, row->separator == '\t' ? " " : " \t");
    const char *end = *start == '"' ? past_quotes(start, row->separator) : start;
    if (!end) {
        row->has_ended = row->has_open_quote = true;
        return false;
    }
    end += strcspn(end, (const char[]){row->separator, '\n', '\0'});
    row->has_ended = *end != row->separator;
    row->at = row->has_ended ? end : end + 1;
    while (end > start && ulna_is_space((uint8_t)end[-1]))
        end--;
    *cell = (labels_cell){start, end};
    return true;
}

bool labels_is_empty_row(const char *line)
{
    return !line[strspn(line, LABELS_SEPARATORS " \"")];
}

bool labels_cell_is_empty(labels_cell cell)
{
    return cell.start == cell.end || (cell.end - cell.start == 2 && strncmp(cell.start, "\"\"", 2) == 0);
}

bool labels_cell_is_index(labels_cell cell, size_t *index)
{
    const char *end = labels_read_index(cell.start, index);
    if (end && strncmp(end, ".0", 2) == 0)
        end += 1 + strspn(end + 1, "0");
    if (!end || end == cell.end)
        return end != NULL;
    return *end == ' ' && labels_has_comment_mark(end) && !labels_mark_is_doubtful(end);
}

char *labels_cell_copy(labels_cell cell, ulna_region *region)
{
    return ulna_region_copy(region, cell.start, (size_t)(cell.end - cell.start));
}
