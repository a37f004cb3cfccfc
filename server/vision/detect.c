#include "server/vision/detect.h"

#include <math.h>

#include "engine/graph/element.h"
#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "server/vision/rank.h"
#include "server/vision/yolo.h"

static float real(const ulna_tensor *tensor, size_t index)
{
    return ulna_get_real(tensor, tensor->data, index);
}

/* Boxes are (y_min, x_min, y_max, x_max). Of a batch, the first picture's are read. */
static void gather_ssd(const ulna_vision *vision, const ulna_tensor *outputs, float min_score,
                       ulna_buffer *candidates)
{
    const ulna_tensor *boxes = &outputs[vision->boxes], *classes = &outputs[vision->classes];
    const ulna_tensor *scores = &outputs[vision->scores];
    const bool has_count = vision->count != SIZE_MAX && ulna_tensor_count(&outputs[vision->count]);
    const float count = has_count ? real(&outputs[vision->count], 0) : INFINITY;
    size_t rows = ULNA_MIN(ulna_tensor_count(classes), ulna_tensor_count(scores));
    rows = ULNA_MIN(rows, ulna_tensor_count(boxes) / 4);
    for (size_t i = 0; i < rows && (float)i < count; i++) {
        const float index = real(classes, i);
        if (!(real(scores, i) >= min_score && index >= 0 && index < 0x1p31F))
            continue;
        const ulna_detection detection = {lrintf(index),
                                          real(scores, i),
                                          {real(boxes, 4 * i + 1), real(boxes, 4 * i)},
                                          {real(boxes, 4 * i + 3), real(boxes, 4 * i + 2)}};
        ulna_buffer_add(candidates, &detection, sizeof detection);
    }
}

static float area(const ulna_detection *box)
{
    return (box->high[ULNA_X] - box->low[ULNA_X]) * (box->high[ULNA_Y] - box->low[ULNA_Y]);
}

static bool is_suppressed(const ulna_detection *box, const ulna_detection *kept, size_t count, float max_iou)
{
    for (const ulna_detection *other = kept; other < kept + count; other++) {
        if (other->index != box->index)
            continue;
        float shared = 1;
        for (int axis = ULNA_X; axis <= ULNA_Y; axis++)
            shared *=
                fmaxf(fminf(box->high[axis], other->high[axis]) - fmaxf(box->low[axis], other->low[axis]), 0);
        if (shared > max_iou * (area(box) + area(other) - shared))
            return true;
    }
    return false;
}

static ulna_status choose(const ulna_vision *vision, const ulna_buffer *candidates,
                          const ulna_detection_filter *filter, ulna_buffer *found, ulna_error *err)
{
    const ulna_detection *all = (const ulna_detection *)candidates->bytes;
    const size_t count = candidates->size / sizeof *all;
    ulna_ranked *order = ulna_calloc(count + 1, sizeof *order);
    if (!order)
        return ulna_no_memory(err);
    for (size_t i = 0; i < count; i++)
        order[i] = (ulna_ranked){i, all[i].score};
    ulna_rank_sort(order, count);
    for (size_t i = 0, kept = 0; i < count && kept < filter->limit && !found->failed; i++) {
        const ulna_detection *box = &all[order[i].index];
        if (filter->labelled_only && vision->labels.count && !ulna_label(&vision->labels, box->index))
            continue;
        if (kept && vision->decoder != ULNA_DECODER_SSD &&
            is_suppressed(box, (const ulna_detection *)found->bytes, kept, vision->iou))
            continue;
        ulna_buffer_add(found, box, sizeof *box);
        kept++;
    }
    ulna_free(order);
    return ulna_buffer_status(found, err);
}

ulna_status ulna_detect(const ulna_vision *vision, const ulna_tensor *outputs,
                        const ulna_placement *placement, const ulna_detection_filter *filter,
                        ulna_buffer *found, ulna_error *err)
{
    ulna_buffer candidates = {0};
    ulna_status status = ULNA_OK;
    if (vision->decoder == ULNA_DECODER_SSD)
        gather_ssd(vision, outputs, filter->min_score, &candidates);
    else
        status = ulna_yolo_gather(vision, &outputs[vision->scores], placement, filter->min_score, &candidates,
                                  err);
    if (status == ULNA_OK)
        status = candidates.failed ? ulna_no_memory(err) : choose(vision, &candidates, filter, found, err);
    ulna_free(candidates.bytes);
    return status;
}

static int64_t to_pixels(float fraction, const ulna_extent *extent)
{
    const double place = (fraction * (double)extent->input - (double)extent->start) / (double)extent->length;
    return llrint(fmin(fmax(place, 0), 1) * (double)extent->picture);
}

ulna_box ulna_detection_box(const ulna_detection *detection, const ulna_placement *placement, bool as_stored)
{
    const ulna_orientation turn = as_stored ? placement->orientation : (ulna_orientation){0};
    ulna_box box;
    for (int axis = ULNA_X; axis <= ULNA_Y; axis++) {
        const ulna_extent *extent = &placement->axes[axis];
        const int64_t one = to_pixels(detection->low[axis], extent),
                      other = to_pixels(detection->high[axis], extent);
        const int64_t low = ULNA_MIN(one, other), high = ULNA_MAX(one, other),
                      size = (int64_t)extent->picture;
        const int to = turn.swap ? !axis : axis;
        const bool mirrored = to == ULNA_X ? turn.mirror_x : turn.mirror_y;
        box.low[to] = mirrored ? size - high : low;
        box.high[to] = mirrored ? size - low : high;
    }
    return box;
}
