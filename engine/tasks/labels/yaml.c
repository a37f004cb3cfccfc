/* YAML, as Ultralytics and Paddle write it. libyaml's events become a tree of cJSON's nodes in the scratch
 * region. An alias shares the children of its anchor, so the tree is never larger than the text. */
#include <yaml.h>

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/tasks/labels/forms.h"
#include "engine/tasks/labels/tree.h"
#include "engine/tasks/labels/words.h"

/* libyaml's time for a token grows with the depth, and with the number of %TAG directives. */
enum { MAX_DEPTH = 32, MAX_ANCHORS = 256, MAX_TAG_DIRECTIVES = 16 };

/* What follows "key:" on a line that starts so, or NULL. */
static const char *after_key(const char *line, const char *key)
{
    const size_t length = strlen(key);
    if (strncmp(line, key, length) != 0)
        return NULL;
    line += length + strspn(line + length, " \t");
    return *line == ':' ? line + 1 : NULL;
}

static bool is_list_item(const char *line)
{
    line += strspn(line, " \t");
    return line[0] == '-' && line[1] == ' ' && labels_first_line(line + 1) == line + 1;
}

/* "labels:" may also be a title above plain lines. */
static bool starts_collection(const char *value)
{
    const char *next = labels_first_line(value);
    if (next == value)
        return strchr("[{&*", value[strspn(value, " \t")]) != NULL;
    return !*next || strchr(" \t-[{", *next);
}

/* Labels may look like "train: freight", so one key of a data set's or a model's settings is not enough. */
bool labels_are_yaml(const char *text)
{
    static const char *const settings[] = {"names",  "nc",         "path",       "train",      "val",
                                           "task",   "stride",     "imgsz",      "arch",       "label_list",
                                           "Global", "PreProcess", "Preprocess", "PostProcess"};
    const char *first = labels_first_line(text), *seen = NULL;
    if (strncmp(first, "---", 3) == 0)
        first = labels_next_line(first);
    const char *second = labels_next_line(first);
    if (is_list_item(first) && (!*second || is_list_item(second) || *second == ' '))
        return true;
    for (const char *line = first; *line; line = labels_next_line(line)) {
        const char *start = line + strspn(line, " \t");
        for (const char *const *key = labels_keys; *key; key++) {
            const char *value = after_key(start, *key);
            if (value && starts_collection(value))
                return true;
        }
        for (size_t i = 0; i < ULNA_COUNT(settings); i++) {
            if (!after_key(start, settings[i]))
                continue;
            if (seen && seen != settings[i])
                return true;
            seen = settings[i];
        }
    }
    return false;
}

typedef struct {
    labels_reader *reader;
    const char *text;
    yaml_parser_t parser;
    yaml_event_t event; /* the latest */
    struct {
        const char *name;
        const cJSON *node;
    } anchors[MAX_ANCHORS];
    size_t anchor_count;
} document;

static ulna_status next_event(document *yaml)
{
    const yaml_parser_t *parser = &yaml->parser;
    yaml_event_delete(&yaml->event);
    if (yaml_parser_parse(&yaml->parser, &yaml->event))
        return ULNA_OK;
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return ulna_no_memory(yaml->reader->err);
    size_t line = parser->problem_mark.line + 1;
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++)
        line += yaml->text[i] == '\n';
    if (!parser->context)
        return labels_refuse(yaml->reader, line, "is malformed YAML: %s", parser->problem);
    return labels_refuse(yaml->reader, line, "is malformed YAML: %s, %s from line %zu", parser->problem,
                         parser->context, parser->context_mark.line + 1);
}

static ulna_status copy_text(document *yaml, const yaml_char_t *text, char **copy)
{
    *copy = text ? ulna_region_copy(&yaml->reader->scratch, text, strlen((const char *)text)) : NULL;
    return text && !*copy ? ulna_no_memory(yaml->reader->err) : ULNA_OK;
}

/* Names such as "no" and "1.0" stay as they were written. */
static ulna_status read_scalar(document *yaml, cJSON *node)
{
    ULNA_TRY(copy_text(yaml, yaml->event.data.scalar.value, &node->valuestring));
    size_t index = 0;
    const bool is_number = yaml->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE && node->valuestring &&
                           labels_is_index(node->valuestring, &index);
    node->type = is_number ? cJSON_Number : cJSON_String;
    node->valuedouble = (double)index;
    return ULNA_OK;
}

/* An alias may stand for the whole list, which is where programs write one. As an entry it would let a short
 * file repeat a long name without end, so it is marked as a reference, which no entry may be. */
static void follow_alias(document *yaml, cJSON *node)
{
    node->type = cJSON_IsReference;
    for (size_t i = yaml->anchor_count; i-- > 0;) {
        if (strcmp(yaml->anchors[i].name, (const char *)yaml->event.data.alias.anchor) == 0) {
            node->type |= yaml->anchors[i].node->type;
            node->child = yaml->anchors[i].node->child;
            return;
        }
    }
}

static ulna_status read_node(document *yaml, size_t depth, cJSON **node);

static ulna_status read_children(document *yaml, size_t depth, cJSON *parent)
{
    for (cJSON **last = &parent->child;; last = &(*last)->next) {
        ULNA_TRY(next_event(yaml));
        if (yaml->event.type == YAML_SEQUENCE_END_EVENT || yaml->event.type == YAML_MAPPING_END_EVENT)
            return ULNA_OK;
        ULNA_TRY(read_node(yaml, depth, last));
        if (parent->type != cJSON_Object)
            continue;
        const cJSON *key = *last;
        if (!key->valuestring)
            return labels_refuse(yaml->reader, key->valueint, "has a key that is not text");
        ULNA_TRY(next_event(yaml));
        ULNA_TRY(read_node(yaml, depth, last));
        (*last)->string = key->valuestring;
        (*last)->valueint = key->valueint;
    }
}

static ulna_status read_collection(document *yaml, size_t depth, cJSON *node)
{
    if (depth == MAX_DEPTH)
        return labels_refuse(yaml->reader, node->valueint, "is nested more than %d deep", MAX_DEPTH);
    const bool is_list = yaml->event.type == YAML_SEQUENCE_START_EVENT;
    node->type = is_list ? cJSON_Array : cJSON_Object;
    char *anchor;
    ULNA_TRY(copy_text(
        yaml, is_list ? yaml->event.data.sequence_start.anchor : yaml->event.data.mapping_start.anchor,
        &anchor));
    ULNA_TRY(read_children(yaml, depth + 1, node));
    if (!anchor)
        return ULNA_OK;
    if (yaml->anchor_count == MAX_ANCHORS)
        return labels_refuse(yaml->reader, node->valueint, "has an anchor beyond the first %d", MAX_ANCHORS);
    yaml->anchors[yaml->anchor_count].name = anchor;
    yaml->anchors[yaml->anchor_count++].node = node;
    return ULNA_OK;
}

/* Reads the node that the latest event begins. */
static ulna_status read_node(document *yaml, size_t depth, cJSON **node)
{
    *node = ulna_region_new(&yaml->reader->scratch, cJSON, 1);
    if (!*node)
        return ulna_no_memory(yaml->reader->err);
    (*node)->valueint = (int)yaml->event.start_mark.line + 1;
    if (yaml->event.type == YAML_SCALAR_EVENT)
        return read_scalar(yaml, *node);
    if (yaml->event.type != YAML_ALIAS_EVENT)
        return read_collection(yaml, depth, *node);
    follow_alias(yaml, *node);
    return ULNA_OK;
}

/* A second document that is empty comes from a closing "---". */
static ulna_status read_stream(document *yaml, cJSON **root)
{
    do {
        ULNA_TRY(next_event(yaml));
        if (yaml->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        cJSON *node;
        ULNA_TRY(next_event(yaml));
        ULNA_TRY(read_node(yaml, 0, &node));
        if (*root && (!node->valuestring || node->valuestring[0]))
            return labels_refuse(yaml->reader, node->valueint, "starts a second YAML document");
        *root = *root ? *root : node;
    } while (yaml->event.type != YAML_STREAM_END_EVENT);
    return ULNA_OK;
}

ulna_status labels_read_yaml(labels_reader *reader, const char *text)
{
    size_t directives = 0;
    for (const char *at = strstr(text, "%TAG"); at; at = strstr(at + 1, "%TAG"))
        if (++directives > MAX_TAG_DIRECTIVES)
            return ulna_fail(reader->err, ULNA_INVALID, "the YAML has more than %d %%TAG directives",
                             MAX_TAG_DIRECTIVES);
    /* libyaml takes no allocator. Beside its buffers it holds a scalar, in room that doubles as it grows. */
    const size_t size = strlen(text), borrowed = (128 << 10) + 4 * size;
    if (!ulna_memory_reserve(borrowed))
        return ulna_no_memory(reader->err);
    document yaml = {.reader = reader, .text = text};
    cJSON *root = NULL;
    ulna_status status = yaml_parser_initialize(&yaml.parser) ? ULNA_OK : ulna_no_memory(reader->err);
    if (status == ULNA_OK) {
        yaml_parser_set_input_string(&yaml.parser, (const unsigned char *)text, size);
        status = read_stream(&yaml, &root);
        yaml_event_delete(&yaml.event);
        yaml_parser_delete(&yaml.parser);
    }
    ulna_memory_unreserve(borrowed);
    return status == ULNA_OK ? labels_read_tree(reader, root) : status;
}
