#include "engine/tasks/labels/headless.h"

#include "engine/base/text.h"
#include "engine/tasks/labels/cells.h"
#include "engine/tasks/labels/words.h"

/* Open Images and AudioSet have ids such as /m/011k07. */
static char *past_machine_id(char *text)
{
    char *id = text + (*text == '"');
    if (id[0] != '/' || !id[1] || id[2] != '/')
        return text;
    char *end = id + 3 + strspn(id + 3, LABELS_WORD_LETTERS);
    end += strspn(end, "\" ");
    return *end && strchr(LABELS_SEPARATORS, *end) ? end + 1 : text;
}

bool labels_has_machine_id(char *text)
{
    return past_machine_id(text) != text;
}

/* Prose has a space after its commas, "0,5 l" has a decimal comma, and a WordNet id stays with its name. */
static size_t count_columns(const char *text)
{
    if (text[0] == 'n' && strspn(text + 1, "0123456789") == 8)
        return 1;
    size_t columns = 1, decimal_commas = 0;
    bool is_quoted = false;
    for (const char *at = text; *at; at++) {
        is_quoted ^= *at == '"';
        if (is_quoted || !strchr(",;\t", *at) || (*at != '\t' && (!at[1] || at[1] == ' ')))
            continue;
        columns++;
        decimal_commas +=
            *at == ',' && at > text && ulna_is_digit((uint8_t)at[-1]) && ulna_is_digit((uint8_t)at[1]);
    }
    return columns == 2 && decimal_commas ? 1 : columns;
}

char *labels_name_in(char *text, size_t line, labels_column_check *check)
{
    text = past_machine_id(ulna_trim(text));
    if (*text) {
        const size_t columns = count_columns(text);
        if (check->names++ == 0)
            *check = (labels_column_check){.names = 1, .first_line = line, .columns = columns};
        else if (columns != check->columns)
            check->columns = 0;
    }
    return labels_clean(text);
}

ulna_status labels_refuse_columns(labels_reader *reader, const labels_column_check *check)
{
    if (check->names < 2 || check->columns < 2)
        return ULNA_OK;
    return labels_refuse(
        reader, check->first_line,
        "starts a table with several columns: head one of them 'name', or put each label in quotes");
}
