#include "engine/tasks/region_of.h"

#include "engine/base/util.h"
#include "engine/tasks/detect.h"

enum { FACE_KEYPOINTS = 5, FACE_SIDE = 112, CORNERS = 4 };

bool ulna_has_region(const ulna_finding *finding)
{
    return finding->box.high[ULNA_X] > finding->box.low[ULNA_X] &&
           finding->box.high[ULNA_Y] > finding->box.low[ULNA_Y];
}

static ulna_quad quad_of_box(const ulna_box *box)
{
    const float left = (float)box->low[ULNA_X], top = (float)box->low[ULNA_Y],
                right = (float)box->high[ULNA_X], bottom = (float)box->high[ULNA_Y];
    return (ulna_quad){{{left, top}, {right, top}, {right, bottom}, {left, bottom}}};
}

/* The square in which the keypoints come closest to where ArcFace's models expect them, by rotation, scale
 * and shift. */
static ulna_quad align_face(const ulna_keypoint *keypoints)
{
    static const ulna_point wanted[FACE_KEYPOINTS] = {
        {38.29F, 51.70F}, {73.53F, 51.50F}, {56.03F, 71.74F}, {41.55F, 92.37F}, {70.73F, 92.20F}};
    ulna_point found_mean = {0}, wanted_mean = {0};
    for (size_t i = 0; i < FACE_KEYPOINTS; i++) {
        found_mean =
            ulna_between(found_mean, (ulna_point){keypoints[i].x, keypoints[i].y}, 1 / (float)(i + 1));
        wanted_mean = ulna_between(wanted_mean, wanted[i], 1 / (float)(i + 1));
    }
    float dot = 0, cross = 0, spread = 0;
    for (size_t i = 0; i < FACE_KEYPOINTS; i++) {
        const ulna_point from = {wanted[i].x - wanted_mean.x, wanted[i].y - wanted_mean.y},
                         to = {keypoints[i].x - found_mean.x, keypoints[i].y - found_mean.y};
        dot += from.x * to.x + from.y * to.y;
        cross += from.x * to.y - from.y * to.x;
        spread += from.x * from.x + from.y * from.y;
    }
    ulna_quad quad = quad_of_box(&(ulna_box){.high = {FACE_SIDE, FACE_SIDE}});
    for (ulna_point *corner = quad.corners; corner < quad.corners + CORNERS; corner++) {
        const ulna_point from = {corner->x - wanted_mean.x, corner->y - wanted_mean.y};
        *corner = (ulna_point){found_mean.x + (dot * from.x - cross * from.y) / spread,
                               found_mean.y + (cross * from.x + dot * from.y) / spread};
    }
    return quad;
}

/* The longer of each two opposite sides, within what the picture could hold. */
static void measure(const ulna_quad *quad, const ulna_pixels *pixels, size_t size[2])
{
    const ulna_point *corners = quad->corners;
    const float width = fmaxf(ulna_distance(corners[0], corners[1]), ulna_distance(corners[3], corners[2])),
                height = fmaxf(ulna_distance(corners[0], corners[3]), ulna_distance(corners[1], corners[2]));
    const float diagonal = hypotf((float)pixels->width, (float)pixels->height);
    const float scale = fminf(1, sqrtf((float)pixels->width * (float)pixels->height / (width * height)));
    size[ULNA_X] = (size_t)fminf(fmaxf(width * scale, 1), diagonal);
    size[ULNA_Y] = (size_t)fminf(fmaxf(height * scale, 1), diagonal);
}

static bool has_corners(const ulna_finding *finding)
{
    return finding->polygon_count == CORNERS && !finding->has_mask;
}

ulna_status ulna_cut_region(const ulna_pixels *pixels, ulna_orientation orientation,
                            const ulna_finding *finding, const ulna_task *finder, const ulna_task *reader,
                            ulna_region *memory, ulna_picture *cut, ulna_quad *quad, ulna_error *err)
{
    size_t size[2];
    if (finder->family->finds_faces) {
        const size_t *wanted = reader->preprocess[reader->picture_input].size;
        size[ULNA_X] = size[ULNA_Y] = ULNA_MAX(ULNA_MAX(wanted[ULNA_X], wanted[ULNA_Y]), FACE_SIDE);
        *quad = align_face(finding->keypoints);
        return ulna_cut_quad(pixels, orientation, quad, size, ULNA_FILTER_BILINEAR, memory, cut, err);
    }
    if (!has_corners(finding)) {
        *quad = quad_of_box(&finding->box);
        return ulna_cut_box(pixels, orientation, &finding->box, cut, err);
    }
    const ulna_point *corners = finding->polygon;
    *quad = (ulna_quad){{corners[0], corners[1], corners[2], corners[3]}};
    measure(quad, pixels, size);
    if (finder->family->finds_text && 2 * size[ULNA_Y] >= 3 * size[ULNA_X]) { /* it runs downwards */
        *quad = (ulna_quad){{corners[1], corners[2], corners[3], corners[0]}};
        measure(quad, pixels, size);
    }
    return ulna_cut_quad(pixels, orientation, quad, size, ULNA_FILTER_BICUBIC, memory, cut, err);
}

static ulna_point move(const ulna_result *result, const ulna_quad *quad, ulna_point point)
{
    const ulna_extent *axes = result->placement.axes;
    return ulna_point_in(quad, point.x / (float)axes[ULNA_X].picture, point.y / (float)axes[ULNA_Y].picture);
}

ulna_status ulna_move_out_of_region(ulna_result *result, const ulna_quad *quad, const ulna_placement *whole,
                                    ulna_error *err)
{
    const bool is_turned =
        quad->corners[0].y != quad->corners[1].y || quad->corners[0].x != quad->corners[3].x;
    for (size_t i = 0; result->kind == ULNA_DETECTIONS && i < result->finding_count; i++) {
        ulna_finding *finding = &result->findings[i];
        ulna_quad box = quad_of_box(&finding->box);
        if (is_turned && !finding->polygon_count)
            ULNA_TRY(ulna_set_polygon(result, finding, box.corners, CORNERS, err));
        for (size_t j = 0; j < CORNERS; j++)
            box.corners[j] = move(result, quad, box.corners[j]);
        for (size_t j = 0; j < finding->polygon_count; j++)
            finding->polygon[j] = move(result, quad, finding->polygon[j]);
        finding->box = ulna_box_around(whole, has_corners(finding) ? finding->polygon : box.corners, CORNERS);
        for (ulna_keypoint *keypoint = finding->keypoints;
             keypoint < finding->keypoints + finding->keypoint_count; keypoint++) {
            const ulna_point place =
                ulna_clip_to_picture(whole, move(result, quad, (ulna_point){keypoint->x, keypoint->y}));
            *keypoint = (ulna_keypoint){place.x, place.y, keypoint->score};
        }
    }
    return ULNA_OK;
}
