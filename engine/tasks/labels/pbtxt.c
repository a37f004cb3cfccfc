/* TensorFlow's label_map.pbtxt, which is in the text format of Protocol Buffers:
 *     item { id: 1 name: "/m/01g317" display_name: "person" } */
#include <ctype.h>
#include <stdlib.h>

#include "engine/base/text.h"
#include "engine/tasks/labels/forms.h"
#include "engine/tasks/labels/words.h"

#define SPACES " \t\n"

/* A block of another name is a file of this kind too, though it has no labels. */
bool labels_are_pbtxt(const char *text)
{
    const char *word = labels_first_line(text);
    word += strspn(word, SPACES);
    const size_t length = strspn(word, LABELS_WORD_LETTERS);
    const char *brace = word + length + strspn(word + length, SPACES ":");
    if (!isalpha((uint8_t)*word) || *brace != '{')
        return false;
    const char *field = labels_first_line(brace + 1);
    field += strspn(field, SPACES);
    return strncmp(word, "item", length) == 0 || field[strspn(field, LABELS_WORD_LETTERS)] == ':';
}

typedef struct {
    labels_reader *reader;
    const char *at;
    size_t line;
} scanner;

/* The next character that is no space and in no comment. */
static char peek(scanner *scan)
{
    for (;;) {
        if (ulna_is_space((uint8_t)*scan->at))
            scan->line += *scan->at++ == '\n';
        else if (labels_has_comment_mark(scan->at))
            scan->at += strcspn(scan->at, "\n");
        else
            return *scan->at;
    }
}

static bool take(scanner *scan, char wanted)
{
    const bool is_next = peek(scan) == wanted;
    scan->at += is_next;
    return is_next;
}

static ulna_status unexpected(scanner *scan, const char *expected)
{
    if (!peek(scan))
        return labels_refuse(scan->reader, scan->line, "ends the label map, expected %s", expected);
    return labels_refuse(
        scan->reader, scan->line, "has '%s', expected %s",
        ulna_bytes_excerpt((ulna_bytes){(const uint8_t *)scan->at, strcspn(scan->at, "\n")}).text, expected);
}

/* The byte that the escape after a backslash stands for, or 0. All text beyond ASCII is written in octal. */
static char read_escape(const char **at)
{
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    const char *letter = strchr(letters, **at);
    if (letter) {
        ++*at;
        return meanings[letter - letters];
    }
    const bool is_hex = **at == 'x';
    *at += is_hex;
    char digits[4] = {0}, *end;
    for (size_t i = 0; i < (is_hex ? 2 : 3) && isxdigit((uint8_t)(*at)[i]); i++)
        digits[i] = (*at)[i];
    const unsigned long byte = strtoul(digits, &end, is_hex ? 16 : 8);
    *at += end - digits;
    return (char)(byte <= UINT8_MAX ? byte : 0);
}

static ulna_status read_string(scanner *scan, char **value)
{
    const char quote = *scan->at, *start = scan->at + 1, *end = start;
    while (*end && *end != '\n' && *end != quote)
        end += end[0] == '\\' && end[1] && end[1] != '\n' ? 2 : 1;
    if (*end != quote)
        return labels_refuse(scan->reader, scan->line, "has a quote that is not closed");
    char *to = *value = ulna_region_new(&scan->reader->scratch, char, (size_t)(end - start) + 1);
    if (!to)
        return ulna_no_memory(scan->reader->err);
    for (const char *at = start; at < end; to++) {
        *to = *at++;
        if (*to == '\\')
            *to = read_escape(&at);
        if (!*to)
            return labels_refuse(scan->reader, scan->line, "has an escape that stands for no character");
    }
    for (const char *at = *value; *at; at += ulna_utf8_length(at))
        if (!ulna_utf8_length(at))
            return labels_refuse(scan->reader, scan->line, "has escapes that are not text in UTF-8");
    scan->at = end + 1;
    return ULNA_OK;
}

/* A string, a number or a word. */
static ulna_status read_scalar(scanner *scan, char **value)
{
    const char next = peek(scan);
    if (next == '"' || next == '\'')
        return read_string(scan, value);
    const size_t length = strspn(scan->at, LABELS_WORD_LETTERS "+-.");
    if (!length)
        return unexpected(scan, "a value");
    *value = ulna_region_copy(&scan->reader->scratch, scan->at, length);
    scan->at += length;
    return *value ? ULNA_OK : ulna_no_memory(scan->reader->err);
}

/* Passes a block such as `keypoints`, or a list, whose opening bracket has been taken. */
static ulna_status skip_block(scanner *scan)
{
    for (size_t depth = 1; depth;) {
        char *unused;
        if (take(scan, '{') || take(scan, '['))
            depth++;
        else if (take(scan, '}') || take(scan, ']'))
            depth--;
        else if (!peek(scan))
            return unexpected(scan, "'}'");
        else if (!take(scan, ':') && !take(scan, ',') && !take(scan, ';'))
            ULNA_TRY(read_scalar(scan, &unused));
    }
    return ULNA_OK;
}

static bool take_word(scanner *scan, const char *word)
{
    peek(scan);
    const size_t length = strspn(scan->at, LABELS_WORD_LETTERS);
    const bool is_next = length == strlen(word) && strncmp(scan->at, word, length) == 0;
    scan->at += is_next ? length : 0;
    return is_next;
}

typedef struct {
    char *id, *name, *display_name;
} item;

static ulna_status read_field(scanner *scan, item *fields)
{
    char *other = NULL, **value = &other;
    if (take_word(scan, "id"))
        value = &fields->id;
    else if (take_word(scan, "name"))
        value = &fields->name;
    else if (take_word(scan, "display_name"))
        value = &fields->display_name;
    else if (take_word(scan, "item"))
        return labels_refuse(scan->reader, scan->line, "starts an item before the last one's '}'");
    else if (isalpha((uint8_t)peek(scan)))
        scan->at += strspn(scan->at, LABELS_WORD_LETTERS);
    else
        return unexpected(scan, "a field or '}'");
    if (*value)
        return labels_refuse(scan->reader, scan->line, "repeats a field of its item");
    const bool has_colon = take(scan, ':');
    if (take(scan, '{') || take(scan, '['))
        return skip_block(scan);
    return has_colon ? read_scalar(scan, value) : unexpected(scan, "':'");
}

static void skip_separator(scanner *scan)
{
    if (!take(scan, ','))
        take(scan, ';');
}

static ulna_status read_item(scanner *scan)
{
    if (!take_word(scan, "item"))
        return unexpected(scan, "'item'");
    const size_t line = scan->line;
    take(scan, ':');
    if (!take(scan, '{'))
        return unexpected(scan, "'{'");
    item fields = {0};
    for (; !take(scan, '}'); skip_separator(scan))
        ULNA_TRY(read_field(scan, &fields));
    char *name = fields.display_name && fields.display_name[0] ? fields.display_name : fields.name;
    size_t index;
    if (!fields.id || !labels_is_index(fields.id, &index))
        return labels_refuse(scan->reader, line, "starts an item without a whole number for its id");
    if (!name || !name[0])
        return labels_refuse(scan->reader, line, "starts an item without a name");
    labels_add(scan->reader, ulna_trim(name), index, line);
    return ULNA_OK;
}

ulna_status labels_read_pbtxt(labels_reader *reader, const char *text)
{
    reader->is_from_one = true;
    for (scanner scan = {reader, text, 1}; peek(&scan); skip_separator(&scan))
        ULNA_TRY(read_item(&scan));
    return ULNA_OK;
}
