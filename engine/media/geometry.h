/* Shapes in the plane, with y downwards. */
#ifndef ULNA_MEDIA_GEOMETRY_H
#define ULNA_MEDIA_GEOMETRY_H

#include <stddef.h>

typedef struct {
    float x, y;
} ulna_point;

/* Its width lies along (cos angle, sin angle). */
typedef struct {
    ulna_point center;
    float width, height, angle;
} ulna_rectangle;

/* Clockwise on the screen, from the top left of the rectangle as it lies when turned by 45 degrees at most.
 */
typedef struct {
    ulna_point corners[4];
} ulna_quad;

float ulna_distance(ulna_point a, ulna_point b);
ulna_point ulna_between(ulna_point from, ulna_point to, float share);
ulna_quad ulna_corners_of(ulna_rectangle rectangle);

/* The point so far along the quad's top and down its side, each from 0 to 1. */
ulna_point ulna_point_in(const ulna_quad *quad, float across, float down);

/* The rectangle of least area around at least one point. It reorders them; `hull` has room for twice as many.
 */
ulna_rectangle ulna_enclose(ulna_point *points, size_t count, ulna_point *hull);

/* Drops the points of a closed outline that lie within `tolerance` of the rest, and gives the count left. */
size_t ulna_simplify(ulna_point *outline, size_t count, float tolerance);

#endif
