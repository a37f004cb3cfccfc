#include "engine/media/geometry.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

float ulna_distance(ulna_point a, ulna_point b)
{
    return hypotf(a.x - b.x, a.y - b.y);
}

ulna_quad ulna_corners_of(ulna_rectangle rectangle)
{
    const float quarter = (float)M_PI_2, turns = rintf(rectangle.angle / quarter);
    const bool is_on_end = fmodf(turns, 2) != 0;
    const float angle = rectangle.angle - turns * quarter, cosine = cosf(angle), sine = sinf(angle);
    const float width = is_on_end ? rectangle.height : rectangle.width,
                height = is_on_end ? rectangle.width : rectangle.height;
    ulna_quad quad;
    for (int i = 0; i < 4; i++) {
        const float across = i == 1 || i == 2 ? width / 2 : -width / 2,
                    down = i >= 2 ? height / 2 : -height / 2;
        quad.corners[i] = (ulna_point){rectangle.center.x + across * cosine - down * sine,
                                       rectangle.center.y + across * sine + down * cosine};
    }
    return quad;
}

ulna_point ulna_between(ulna_point from, ulna_point to, float share)
{
    return (ulna_point){from.x + (to.x - from.x) * share, from.y + (to.y - from.y) * share};
}

ulna_point ulna_point_in(const ulna_quad *quad, float across, float down)
{
    const ulna_point *corners = quad->corners;
    return ulna_between(ulna_between(corners[0], corners[1], across),
                        ulna_between(corners[3], corners[2], across), down);
}

/* Twice the area of the triangle, with a sign for the way that it turns. */
static float turn(ulna_point a, ulna_point b, ulna_point c)
{
    return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

static int by_x_then_y(const void *first, const void *second)
{
    const ulna_point *a = first, *b = second;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : (a->y > b->y) - (a->y < b->y);
}

/* Andrew's monotone chain: one side of the hull going right, and the other coming back to the first point. */
static size_t convex_hull(ulna_point *points, size_t count, ulna_point *hull)
{
    qsort(points, count, sizeof *points, by_x_then_y);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        while (size >= 2 && turn(hull[size - 2], hull[size - 1], points[i]) <= 0)
            size--;
        hull[size++] = points[i];
    }
    const size_t first_side = size;
    for (size_t i = count - 1; i-- > 0;) {
        while (size > first_side && turn(hull[size - 2], hull[size - 1], points[i]) <= 0)
            size--;
        hull[size++] = points[i];
    }
    return size;
}

static ulna_rectangle enclose_at(const ulna_point *hull, size_t count, float angle)
{
    const float cosine = cosf(angle), sine = sinf(angle);
    float left = INFINITY, right = -INFINITY, top = INFINITY, bottom = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        const float across = hull[i].x * cosine + hull[i].y * sine,
                    down = hull[i].y * cosine - hull[i].x * sine;
        left = fminf(left, across);
        right = fmaxf(right, across);
        top = fminf(top, down);
        bottom = fmaxf(bottom, down);
    }
    const float across = (left + right) / 2, down = (top + bottom) / 2;
    return (ulna_rectangle){
        {across * cosine - down * sine, across * sine + down * cosine}, right - left, bottom - top, angle};
}

/* The least rectangle has a side along one of the hull's. */
ulna_rectangle ulna_enclose(ulna_point *points, size_t count, ulna_point *hull)
{
    const size_t size = convex_hull(points, count, hull);
    ulna_rectangle least = enclose_at(hull, size, 0);
    for (size_t i = 1; i < size; i++) {
        const ulna_rectangle next =
            enclose_at(hull, size, atan2f(hull[i].y - hull[i - 1].y, hull[i].x - hull[i - 1].x));
        if (next.width * next.height < least.width * least.height)
            least = next;
    }
    return least;
}

static bool stays_near(const ulna_point *outline, size_t from, size_t to, ulna_point end, float tolerance)
{
    const ulna_point start = outline[from];
    const float length = ulna_distance(start, end), reach = length + tolerance;
    for (size_t i = from + 1; i < to; i++)
        if (fabsf(turn(start, end, outline[i])) > tolerance * length ||
            ulna_distance(start, outline[i]) > reach)
            return false;
    return true;
}

/* Each edge goes as far as it can, up to a limit that keeps the time linear. */
size_t ulna_simplify(ulna_point *outline, size_t count, float tolerance)
{
    enum { LONGEST_EDGE = 128 };
    size_t kept = 0;
    for (size_t from = 0, to; from < count; from = to) {
        to = from + 1;
        while (to < count && to - from < LONGEST_EDGE &&
               stays_near(outline, from, to + 1, outline[(to + 1) % count], tolerance))
            to++;
        outline[kept++] = outline[from];
    }
    return kept;
}
