/* JSON, and a list or a dict from a Python program. */
#include "engine/base/python_literal.h"
#include "engine/base/text.h"
#include "engine/tasks/labels/forms.h"
#include "engine/tasks/labels/tree.h"
#include "engine/tasks/labels/words.h"

/* Past the comments, and past "CLASSES = ". */
static const char *find_value(const char *text)
{
    const char *start = labels_first_line(text);
    start += strspn(start, " \t");
    const char *at = start + strspn(start, LABELS_WORD_LETTERS);
    at += strspn(at, " \t");
    return *at == '=' && at > start && !ulna_is_digit((uint8_t)*start) ? at + 1 + strspn(at + 1, " \t")
                                                                       : start;
}

/* Labels start with brackets too: "[unknown]", "(none)", or a symbol on each line. */
bool labels_are_json(const char *text)
{
    const char *value = find_value(text);
    if (!*value || !strchr("[{(", *value))
        return false;
    const char *inside = labels_first_line(value + 1);
    const bool is_alone = memchr(value, '\n', (size_t)(inside - value)) != NULL;
    if (is_alone && strcspn(inside, "\n") == 1 && *labels_next_line(inside) && strncmp(value, "[\n{", 3) != 0)
        return false;
    inside += strspn(inside, " \t");
    if (*inside == '"' || *inside == '\'')
        return true;
    if (*value == '(')
        return false;
    const size_t length = strcspn(value, "]}\n");
    const bool closes_on_its_line = value[length] == ']' || value[length] == '}';
    if (!closes_on_its_line || strcspn(value, "\"'") < length)
        return true;
    const bool is_all = !*labels_first_line(value + length + 1);
    return is_all && (value + length == inside || strcspn(value, ",:") < length);
}

/* Spaces take the place of what is not the value, so that lines keep their numbers. */
static void blank_all_but_value(char *text)
{
    const char *value = find_value(text);
    for (char *at = text; at < value; at++)
        *at = *at == '\n' ? '\n' : ' ';
    for (char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (labels_has_comment_mark(line))
            memset(line, ' ', strcspn(line, "\r\n"));
    }
}

static void delete_tree(void *root)
{
    cJSON_Delete(root);
}

ulna_status labels_read_json(labels_reader *reader, char *text)
{
    blank_all_but_value(text);
    cJSON *root;
    const ulna_status status = ulna_literal_parse(ulna_bytes_of(text), &root, reader->err);
    /* With no quotes at all, as in [cat, dog], it is YAML. */
    if (status == ULNA_INVALID && !strpbrk(text, "\"'"))
        return labels_read_yaml(reader, text);
    ULNA_TRY(status);
    if (!ulna_region_defer(&reader->scratch, delete_tree, root))
        return ulna_no_memory(reader->err);
    reader->has_no_lines = true;
    return labels_read_tree(reader, root);
}
