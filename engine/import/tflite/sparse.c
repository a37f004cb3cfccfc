/* A sparse tensor is a tree with a level for each axis, in some order, and then one for each axis of its
 * blocks. A level lists all its indices, or only some, as compressed rows do. The leaves are the values. */
#include "engine/import/tflite/model.h"

#include <string.h>

#include "engine/import/tflite/schema.h"

enum { MAX_LEVELS = 2 * ULNA_MAX_RANK };

typedef struct {
    size_t length, stride; /* in elements of the dense tensor */
    bool is_compressed;
    flat_vector segments, indices;
} level;

typedef struct {
    level levels[MAX_LEVELS];
    size_t level_count, element_size;
    flat_vector values;
    uint8_t *dense;
} sparse_tree;

/* A union of tables with one list each: of int32, uint16 or uint8. */
static flat_vector index_list(flat_table table, int type_field)
{
    const uint8_t type = flat_byte(table, type_field, 0);
    return flat_list(flat_child(table, type_field + 1), 0, type == 1 ? 4 : type == 2 ? 2 : 1);
}

static bool read_levels(flat_table sparsity, const ulna_shape *shape, sparse_tree *tree)
{
    const flat_vector order = flat_words(sparsity, SPARSITY_ORDER);
    const flat_vector blocked = flat_words(sparsity, SPARSITY_BLOCK_MAP);
    const flat_vector tables = flat_words(sparsity, SPARSITY_LEVELS);
    const size_t rank = (size_t)shape->rank;
    if (order.count > MAX_LEVELS || order.count != rank + blocked.count || tables.count != order.count)
        return false;
    tree->level_count = order.count;

    level axes[MAX_LEVELS] = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        axes[axis] = (level){(size_t)shape->dims[axis], ulna_shape_span(shape, axis + 1, shape->rank)};
    /* From the innermost level, so that an axis has lost its blocks by the time that its own level comes. */
    uint32_t seen = 0;
    for (size_t i = order.count; i-- > 0;) {
        const flat_table table = flat_table_at(tables, i);
        const uint64_t axis = (uint64_t)flat_integer_at(order, i);
        if (axis >= order.count || (axis >= rank) != (i >= rank) || seen >> axis & 1)
            return false;
        seen |= 1U << axis;
        if (axis >= rank) {
            const uint64_t whole = (uint64_t)flat_integer_at(blocked, (size_t)axis - rank);
            const int32_t block = flat_int(table, LEVEL_LENGTH, 0);
            if (whole >= rank || block < 1 || axes[whole].length % (size_t)block)
                return false;
            axes[axis] = (level){(size_t)block, axes[whole].stride};
            axes[whole].length /= (size_t)block;
            axes[whole].stride *= (size_t)block;
        }
        tree->levels[i] =
            (level){axes[axis].length, axes[axis].stride, flat_byte(table, LEVEL_IS_COMPRESSED, 0),
                    index_list(table, LEVEL_SEGMENTS_TYPE), index_list(table, LEVEL_INDICES_TYPE)};
    }
    return true;
}

/* `node` counts among the nodes of its depth; `place` is where its first element goes. No node has more
 * children than its level's length, so the walk is no longer than the dense tensor. */
static bool place_values(const sparse_tree *tree, size_t depth, uint64_t node, size_t place)
{
    const size_t size = tree->element_size;
    if (depth == tree->level_count) {
        if (node >= tree->values.count / size)
            return false;
        memcpy(tree->dense + place * size, tree->values.items + node * size, size);
        return true;
    }
    const level *at = &tree->levels[depth];
    uint64_t first = node * at->length, end = first + at->length;
    if (at->is_compressed) {
        if (node + 1 >= at->segments.count)
            return false;
        first = (uint64_t)flat_integer_at(at->segments, (size_t)node);
        end = (uint64_t)flat_integer_at(at->segments, (size_t)node + 1);
        if (first > end || end > at->indices.count || end - first > at->length)
            return false;
    }
    for (uint64_t child = first; child < end; child++) {
        const uint64_t index =
            at->is_compressed ? (uint64_t)flat_integer_at(at->indices, (size_t)child) : child - first;
        if (index >= at->length || !place_values(tree, depth + 1, child, place + (size_t)index * at->stride))
            return false;
    }
    return true;
}

ulna_status tflite_densify(flat_table sparsity, flat_vector values, ulna_tensor *dense, ulna_error *err)
{
    sparse_tree tree = {.element_size = ulna_types[dense->type].size, .values = values, .dense = dense->data};
    if (ulna_tensor_count(dense) == 0)
        return ULNA_OK;
    memset(dense->data, 0, ulna_tensor_bytes(dense));
    if (!read_levels(sparsity, &dense->shape, &tree) || !place_values(&tree, 0, 0, 0))
        return ulna_fail(err, ULNA_INVALID, "its sparse layout does not fit its data and shape %s",
                         ulna_shape_text(&dense->shape).text);
    return ULNA_OK;
}
