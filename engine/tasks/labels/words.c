#include "engine/tasks/labels/words.h"

#include <ctype.h>
#include <stdlib.h>

#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/tasks/labels/reader.h"

bool labels_has_comment_mark(const char *line)
{
    line += strspn(line, " \t");
    return line[0] == '#' || (line[0] == '/' && line[1] == '/');
}

bool labels_mark_is_doubtful(const char *line)
{
    line += strspn(line, " \t");
    const uint8_t next = (uint8_t)line[1];
    return line[0] == '#' && (!next || strchr("\n,;", next) || isalnum(next) || next >= 0x80 ||
                              strncmp(line, "# of ", strlen("# of ")) == 0);
}

const char *labels_first_line(const char *line)
{
    while (*line) {
        const char first = line[strspn(line, " \t")];
        if (first && first != '\n' && !labels_has_comment_mark(line))
            break;
        line += strcspn(line, "\n");
        line += *line == '\n';
    }
    return line;
}

const char *labels_next_line(const char *at)
{
    return labels_first_line(at + strcspn(at, "\n"));
}

char *labels_find_comment(char *line)
{
    bool is_quoted = false;
    for (char *at = line; *at; at++) {
        /* A quote after a digit or a letter opens nothing, as in 12" pipe. */
        if (*at == '"')
            is_quoted = !is_quoted && (at == line || !isalnum((uint8_t)at[-1]));
        const size_t mark = at[0] == '#' ? 1 : at[0] == '/' && at[1] == '/' ? 2 : 0;
        if (mark && !is_quoted && at > line + 1 && isblank((uint8_t)at[-1]) && isblank((uint8_t)at[mark]) &&
            !labels_mark_is_doubtful(at))
            return at;
    }
    return NULL;
}

bool labels_comment_is_doubtful(const char *mark)
{
    const bool is_set_apart = mark[-1] == '\t' || isblank((uint8_t)mark[-2]);
    return mark[0] == '#' && !is_set_apart && labels_is_index(mark + 2, &(size_t){0});
}

/* Whether one pair of quotes encloses all of it, with any others of their kind doubled. */
static bool is_quoted(const char *text)
{
    const char quote = text[0];
    if (quote != '"' && quote != '\'')
        return false;
    const char *next = strchr(text + 1, quote);
    while (next && next[1] == quote)
        next = strchr(next + 2, quote);
    return next && !next[1];
}

char *labels_clean(char *text)
{
    text = ulna_trim(text);
    if (is_quoted(text)) {
        const char quote = text[0];
        char *to = text;
        for (const char *from = text + 1; from[1]; from += *from == quote ? 2 : 1)
            *to++ = *from;
        *to = '\0';
        text = ulna_trim(text);
    }
    return *text ? text : NULL;
}

const char *labels_read_index(const char *text, size_t *index)
{
    const bool has_quotes = text[0] == '"' || text[0] == '\'';
    if (!ulna_is_digit((uint8_t)text[has_quotes]))
        return NULL;
    char *end;
    const unsigned long number = strtoul(text + has_quotes, &end, 10);
    *index = ULNA_MIN(number, LABELS_MAX_INDEX);
    return !has_quotes ? end : *end == text[0] ? end + 1 : NULL;
}

bool labels_is_index(const char *text, size_t *index)
{
    const char *end = labels_read_index(text, index);
    return end && !*end;
}

bool labels_is_among(const char *text, const char *const *words)
{
    while (*words && !ulna_is_word(text, *words))
        words++;
    return *words != NULL;
}

bool labels_is_title(const char *text, const char *title)
{
    for (;; text++, title++) {
        text += strspn(text, " _-\"");
        if (!*title)
            return !*text || strchr(",;|\t\n", *text);
        if (tolower((uint8_t)*text) != *title)
            return false;
    }
}

static size_t rank(const char *text, const char *const *best_first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (labels_is_title(text, best_first[i]))
            return count - i;
    return 0;
}

size_t labels_name_rank(const char *title)
{
    static const char *const titles[] = {"displayname", "name",         "label",      "classname",
                                         "class",       "categoryname", "labelname",  "category",
                                         "names",       "labels",       "classnames", "classes"};
    return rank(title, titles, ULNA_COUNT(titles));
}

size_t labels_index_rank(const char *title)
{
    static const char *const titles[] = {"classindex", "labelindex", "index",      "idx", "classidx",
                                         "classid",    "labelid",    "categoryid", "id"};
    return rank(title, titles, ULNA_COUNT(titles));
}
