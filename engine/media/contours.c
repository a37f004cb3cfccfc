#include "engine/media/contours.h"

#include <string.h>

#include "engine/base/memory.h"

enum { DIRECTIONS = 8, WEST = 4 };

ulna_status ulna_bitmap_create(size_t width, size_t height, ulna_bitmap *bitmap, ulna_error *err)
{
    *bitmap = (ulna_bitmap){.cells = ulna_calloc(width + 2, height + 2), .width = width, .height = height};
    return bitmap->cells ? ULNA_OK : ulna_no_memory(err);
}

void ulna_bitmap_free(ulna_bitmap *bitmap)
{
    ulna_free(bitmap->cells);
    ulna_free(bitmap->outline.bytes);
    ulna_free(bitmap->pending.bytes);
}

/* Directions go clockwise from east. */
static size_t neighbour(const ulna_bitmap *bitmap, size_t cell, int direction)
{
    static const int across[DIRECTIONS] = {1, 1, 0, -1, -1, -1, 0, 1},
                     down[DIRECTIONS] = {0, 1, 1, 1, 0, -1, -1, -1};
    return cell + (size_t)(down[direction] * (ptrdiff_t)(bitmap->width + 2) + across[direction]);
}

/* The first direction after this one that leads to a set cell, or -1. */
static int next_direction(const ulna_bitmap *bitmap, size_t cell, int after)
{
    for (int turn = 1; turn <= DIRECTIONS; turn++)
        if (bitmap->cells[neighbour(bitmap, cell, (after + turn) % DIRECTIONS)])
            return (after + turn) % DIRECTIONS;
    return -1;
}

/* Moore's method, from the part's first cell. It ends when it is about to repeat its first move. */
static void trace(ulna_bitmap *bitmap, size_t start)
{
    const int first_move = next_direction(bitmap, start, WEST);
    size_t cell = start;
    int move = first_move;
    do {
        const size_t column = cell % (bitmap->width + 2) - 1, row = cell / (bitmap->width + 2) - 1;
        ulna_buffer_add(&bitmap->outline, &(ulna_point){(float)column, (float)row}, sizeof(ulna_point));
        if (move < 0)
            return;
        cell = neighbour(bitmap, cell, move);
        move = next_direction(bitmap, cell, (move + DIRECTIONS / 2) % DIRECTIONS);
    } while (cell != start || move != first_move);
}

/* Erases a run of cells at a time, and notes where the runs above and below it start. Gives their count. */
static size_t erase(ulna_bitmap *bitmap, size_t start)
{
    uint8_t *cells = bitmap->cells;
    ulna_buffer *pending = &bitmap->pending;
    size_t area = 0;
    ulna_buffer_add(pending, &start, sizeof start);
    while (pending->size && !pending->failed) {
        pending->size -= sizeof start;
        memcpy(&start, pending->bytes + pending->size, sizeof start);
        if (!cells[start])
            continue;
        while (cells[start - 1])
            start--;
        const size_t length = strlen((const char *)cells + start);
        memset(cells + start, 0, length);
        area += length;
        const size_t rows[] = {start - (bitmap->width + 2), start + (bitmap->width + 2)};
        for (size_t i = 0; i < 2; i++)
            for (size_t cell = rows[i] - 1; cell <= rows[i] + length; cell++)
                if (cells[cell] && (cell == rows[i] - 1 || !cells[cell - 1]))
                    ulna_buffer_add(pending, &cell, sizeof cell);
    }
    return area;
}

ulna_status ulna_next_contour(ulna_bitmap *bitmap, ulna_contour *contour, ulna_error *err)
{
    const size_t size = (bitmap->width + 2) * (bitmap->height + 2);
    const uint8_t *found = memchr(bitmap->cells + bitmap->searched, 1, size - bitmap->searched);
    *contour = (ulna_contour){0};
    if (!found)
        return ULNA_OK;
    bitmap->searched = (size_t)(found - bitmap->cells);
    bitmap->outline.size = 0;
    trace(bitmap, bitmap->searched);
    *contour = (ulna_contour){erase(bitmap, bitmap->searched), (ulna_point *)bitmap->outline.bytes,
                              bitmap->outline.size / sizeof(ulna_point)};
    ULNA_TRY(ulna_buffer_status(&bitmap->outline, err));
    return ulna_buffer_status(&bitmap->pending, err);
}
