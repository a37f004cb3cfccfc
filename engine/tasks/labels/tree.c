#include "engine/tasks/labels/tree.h"

#include <math.h>

#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/tasks/labels/words.h"

const char *const labels_keys[] = {"id2label",       "names",       "labels",       "classes",
                                   "class_names",    "label_names", "categories",   "label_list",
                                   "character_dict", "label2id",    "class_to_idx", NULL};

static bool is_collection(const cJSON *node)
{
    return cJSON_IsArray(node) || cJSON_IsObject(node);
}

static const cJSON *member(const cJSON *node, const char *key)
{
    return cJSON_IsObject(node) ? cJSON_GetObjectItemCaseSensitive(node, key) : NULL;
}

static size_t place_of(const labels_reader *reader, const cJSON *node, size_t position)
{
    return reader->has_no_lines ? position : (size_t)node->valueint;
}

/* LABELS_NO_INDEX unless it is a whole number from 0, in quotes or not. */
static size_t index_in(const cJSON *node)
{
    size_t index;
    if (!node)
        return LABELS_NO_INDEX;
    if (cJSON_IsNumber(node) && node->valuedouble >= 0 && node->valuedouble == floor(node->valuedouble))
        return (size_t)fmin(node->valuedouble, LABELS_MAX_INDEX);
    return cJSON_IsString(node) && labels_is_index(node->valuestring, &index) ? index : LABELS_NO_INDEX;
}

static const cJSON *best_field(const cJSON *object, size_t (*rank)(const char *title))
{
    const cJSON *best = NULL, *field;
    size_t best_rank = 0;
    cJSON_ArrayForEach (field, object) {
        const size_t field_rank = rank(field->string);
        if (field_rank > best_rank) {
            best = field;
            best_rank = field_rank;
        }
    }
    return best;
}

static void add(labels_reader *reader, const cJSON *list, char *name, size_t index, size_t place)
{
    if (!reader->hints.is_alphabet) {
        const bool is_id2label = list->string && strcmp(list->string, "id2label") == 0;
        name = ulna_trim(name);
        if (!*name || (is_id2label && strcmp(name, "N/A") == 0))
            name = NULL;
    }
    labels_add(reader, name, index, place);
}

/* An entry is a name, a pair of an id and a name, or an object with both. A table's key beats that id. */
static ulna_status read_entry(labels_reader *reader, const cJSON *list, const cJSON *entry, size_t place)
{
    const cJSON *name = entry, *id = NULL;
    if (cJSON_IsObject(entry)) {
        name = best_field(entry, labels_name_rank);
        id = best_field(entry, labels_index_rank);
    } else if (cJSON_IsArray(entry) && cJSON_GetArraySize(entry) == 2) {
        const bool is_id_last = cJSON_IsString(entry->child) && cJSON_IsNumber(entry->child->next);
        id = is_id_last ? entry->child->next : entry->child;
        name = is_id_last ? entry->child : entry->child->next;
    }
    size_t index = index_in(id);
    if (cJSON_IsObject(list) && !labels_is_index(ulna_trim(entry->string), &index))
        return labels_refuse(reader, place,
                             "has the key '%s', expected an index, or a list under a key such as 'names'",
                             ulna_bytes_excerpt(ulna_bytes_of(entry->string)).text);
    if (id && cJSON_IsNumber(id) && index == LABELS_NO_INDEX)
        return labels_refuse(reader, place, "has the id %g, expected a whole number from 0", id->valuedouble);
    const bool is_unnamed = cJSON_IsNull(name) && !reader->hints.is_alphabet;
    if (!name || !(cJSON_IsString(name) || cJSON_IsNumber(name) || is_unnamed))
        return labels_refuse(reader, place, "has no name");
    char *text = name->valuestring;
    if (!text)
        text = is_unnamed ? ulna_region_copy(&reader->scratch, "", 0)
                          : ulna_region_print(&reader->scratch, "%.15g", name->valuedouble);
    if (!text)
        return ulna_no_memory(reader->err);
    add(reader, list, text, index, place);
    return ULNA_OK;
}

/* Values that are few and far between are settings, or names such as 90 and 180. */
static bool maps_names_to_indices(const cJSON *table)
{
    size_t lowest = SIZE_MAX, highest = 0, count = 0, index;
    bool keys_are_numbers = true, values_are_numbers = true;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, table) {
        index = index_in(entry);
        lowest = ULNA_MIN(lowest, index);
        highest = ULNA_MAX(highest, index);
        keys_are_numbers &= labels_is_index(entry->string, &index);
        values_are_numbers &= cJSON_IsNumber(entry) != 0;
        count++;
    }
    if (!keys_are_numbers)
        return lowest <= 1 && highest <= 4 * count;
    /* Classes that are named by numbers, as folders often are, leave only the table's own key to tell. */
    const bool may_be_inverse = !table->string || strcmp(table->string, "label2id") == 0 ||
                                strcmp(table->string, "class_to_idx") == 0;
    return may_be_inverse && values_are_numbers && highest < count;
}

static const cJSON *find_list(const cJSON *root)
{
    for (const char *const *key = labels_keys; *key; key++)
        if (is_collection(member(root, *key)))
            return member(root, *key);
    const cJSON *dictionary = member(member(root, "PostProcess"), "character_dict");
    return is_collection(dictionary) ? dictionary : root;
}

ulna_status labels_read_tree(labels_reader *reader, const cJSON *root)
{
    const cJSON *list = find_list(root), *entry;
    if (!list || !is_collection(list) || !list->child)
        return ulna_fail(reader->err, ULNA_INVALID, "there are no names in the list");
    const bool is_inverse = cJSON_IsObject(list) && maps_names_to_indices(list);
    size_t count = 0;
    cJSON_ArrayForEach (entry, list) {
        const size_t place = place_of(reader, entry, ++count);
        if (entry->type & cJSON_IsReference)
            return labels_refuse(reader, place, "has an alias, expected a name");
        if (reader->hints.is_alphabet && (cJSON_IsObject(list) || is_collection(entry)))
            return labels_refuse(reader, place, "is not part of a list of characters");
        if (is_inverse)
            add(reader, list, entry->string, index_in(entry), place);
        else
            ULNA_TRY(read_entry(reader, list, entry, place));
    }
    const cJSON *declared = list == root ? NULL : member(root, "nc");
    const size_t classes = index_in(declared);
    if (classes == LABELS_NO_INDEX || classes == count)
        return ULNA_OK;
    if (reader->has_no_lines)
        return ulna_fail(reader->err, ULNA_INVALID, "'nc' is %zu, but there are %zu names", classes, count);
    return labels_refuse(reader, declared->valueint, "says that 'nc' is %zu, but there are %zu names",
                         classes, count);
}
