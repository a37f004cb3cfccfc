#include "engine/graph/strided.h"

#include <string.h>

#include "engine/base/util.h"

/* A transpose goes through this many columns at a time, so that their cache lines are used up. */
enum { TILE = 32 };

void ulna_dense_strides(const ulna_shape *shape, ptrdiff_t strides[ULNA_MAX_RANK])
{
    for (int i = 0; i < shape->rank; i++)
        strides[i] = (ptrdiff_t)ulna_shape_span(shape, i + 1, shape->rank);
}

void ulna_broadcast_strides(const ulna_shape *shape, const ulna_shape *wide, ptrdiff_t strides[ULNA_MAX_RANK])
{
    for (int i = 0; i < wide->rank; i++) {
        const int own = i - (wide->rank - shape->rank);
        const bool repeats = own < 0 || shape->dims[own] == 1;
        strides[i] = repeats ? 0 : (ptrdiff_t)ulna_shape_span(shape, own + 1, shape->rank);
    }
}

ulna_strided ulna_strided_simplify(const ulna_strided *copy)
{
    ulna_strided plain = {copy->element_size, copy->from_offset, copy->to_offset, 1, {{1, 1, 1}}};
    ulna_stride sorted[ULNA_COUNT(copy->axes)];
    int count = 0;
    for (int i = 0; i < copy->rank; i++) {
        if (copy->axes[i].count == 0) {
            plain.axes[0].count = 0;
            return plain;
        }
        if (copy->axes[i].count == 1)
            continue;
        int place = count++;
        for (; place && sorted[place - 1].to < copy->axes[i].to; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = copy->axes[i];
    }
    for (int i = 0; i < count; i++) {
        ulna_stride *outer = &plain.axes[plain.rank - 1];
        const ulna_stride inner = sorted[i];
        const int64_t length = (int64_t)inner.count;
        if (i == 0 || (outer->from == inner.from * length && outer->to == inner.to * length))
            *outer = (ulna_stride){outer->count * inner.count, inner.from, inner.to};
        else
            plain.axes[plain.rank++] = inner;
    }
    return plain;
}

/* From here on strides are in bytes. Inlined with a constant size, the memcpy is one load and store. */
__attribute__((always_inline)) static inline void
copy_plane_of(size_t size, ulna_stride rows, ulna_stride columns, char *to, const char *from)
{
    const size_t tile = rows.from == (ptrdiff_t)size ? TILE : columns.count;
    for (size_t first = 0; first < columns.count; first += tile) {
        const ptrdiff_t end = (ptrdiff_t)ULNA_MIN(first + tile, columns.count);
        for (ptrdiff_t row = 0; row < (ptrdiff_t)rows.count; row++)
            for (ptrdiff_t column = (ptrdiff_t)first; column < end; column++)
                memcpy(to + row * rows.to + column * columns.to,
                       from + row * rows.from + column * columns.from, size);
    }
}

static void copy_axes(size_t size, const ulna_stride *axes, int rank, char *to, const char *from)
{
    if (rank > 2)
        for (ptrdiff_t i = 0; i < (ptrdiff_t)axes->count; i++)
            copy_axes(size, axes + 1, rank - 1, to + i * axes->to, from + i * axes->from);
    else if (size == 1)
        copy_plane_of(1, axes[0], axes[1], to, from);
    else if (size == 2)
        copy_plane_of(2, axes[0], axes[1], to, from);
    else if (size == 4)
        copy_plane_of(4, axes[0], axes[1], to, from);
    else if (size == 8)
        copy_plane_of(8, axes[0], axes[1], to, from);
    else
        copy_plane_of(size, axes[0], axes[1], to, from);
}

/* Cuts the outermost axis that is long enough to share out evenly, or else the longest. */
static void keep_part(ulna_strided *copy, size_t part, size_t parts)
{
    ulna_stride *cut = copy->axes;
    for (int i = 1; i < copy->rank && cut->count < 4 * parts; i++)
        if (copy->axes[i].count > cut->count)
            cut = &copy->axes[i];
    const size_t first = (size_t)((uint64_t)cut->count * part / parts);
    cut->count = (size_t)((uint64_t)cut->count * (part + 1) / parts) - first;
    copy->from_offset += (size_t)((ptrdiff_t)first * cut->from);
    copy->to_offset += (size_t)((ptrdiff_t)first * cut->to);
    if (!cut->count)
        copy->rank = 0;
}

void ulna_strided_copy_part(const ulna_strided *copy, void *to, const void *from, size_t part, size_t parts)
{
    ulna_strided plain = ulna_strided_simplify(copy);
    keep_part(&plain, part, parts);
    if (!plain.rank)
        return;

    /* A run that is dense on both sides is one large element. */
    const ulna_stride inner = plain.axes[plain.rank - 1];
    const bool dense = inner.from == 1 && inner.to == 1;
    const size_t size = plain.element_size * (dense ? inner.count : 1);
    const ptrdiff_t unit = (ptrdiff_t)plain.element_size;
    ulna_stride axes[ULNA_COUNT(plain.axes) + 2] = {{1}, {1}};
    int rank = 2;
    for (int i = 0; i < plain.rank - (dense ? 1 : 0); i++)
        axes[rank++] = (ulna_stride){plain.axes[i].count, plain.axes[i].from * unit, plain.axes[i].to * unit};

    /* The source's dense axis goes into the innermost plane, beside the destination's. */
    for (int i = 2; i < rank - 2; i++) {
        if (axes[i].from == (ptrdiff_t)size) {
            const ulna_stride moved = axes[i];
            axes[i] = axes[i + 1];
            axes[i + 1] = moved;
        }
    }
    copy_axes(size, axes, rank, (char *)to + plain.to_offset * plain.element_size,
              (const char *)from + plain.from_offset * plain.element_size);
}

void ulna_fill(void *to, const void *element, size_t element_size, size_t count)
{
    ulna_strided_copy(&(ulna_strided){element_size, .rank = 1, .axes = {{count, 0, 1}}}, to, element);
}
