#include "engine/tasks/detect.h"

#include <math.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "engine/tasks/rank.h"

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

static int64_t to_pixels(float fraction, const ulna_extent *extent)
{
    const double place = (fraction * (double)extent->input - (double)extent->start) / (double)extent->length;
    return llrint(fmin(fmax(place, 0), 1) * (double)extent->picture);
}

static ulna_finding place_on_picture(const ulna_detection *detection, const ulna_placement *placement)
{
    ulna_finding finding = {.index = detection->index, .score = detection->score};
    for (int axis = ULNA_X; axis <= ULNA_Y; axis++) {
        const int64_t one = to_pixels(detection->low[axis], &placement->axes[axis]),
                      other = to_pixels(detection->high[axis], &placement->axes[axis]);
        finding.box.low[axis] = ULNA_MIN(one, other);
        finding.box.high[axis] = ULNA_MAX(one, other);
    }
    return finding;
}

static ulna_status choose(ulna_inference *inference, const ulna_detection *all, size_t count, bool suppresses,
                          ulna_error *err)
{
    const ulna_task *task = inference->task;
    const ulna_request *request = inference->request;
    ulna_result *result = inference->result;
    const size_t limit =
        (size_t)ULNA_MIN(request->top ? request->top : count, ULNA_MIN(task->max_detections, count));
    ulna_ranked *order = ulna_region_new(&inference->region, ulna_ranked, count);
    ulna_detection *kept = ulna_region_new(&inference->region, ulna_detection, limit);
    ULNA_TRY(order && kept ? ulna_result_begin_findings(result, ULNA_DETECTIONS, limit, err)
                           : ulna_no_memory(err));
    for (size_t i = 0; i < count; i++)
        order[i] = (ulna_ranked){i, all[i].score};
    ulna_rank_sort(order, count);
    for (size_t i = 0; i < count && result->finding_count < limit; i++) {
        const ulna_detection *box = &all[order[i].index];
        if (request->labelled_only && task->labels.count && !ulna_label(&task->labels, box->index))
            continue;
        if (suppresses && is_suppressed(box, kept, result->finding_count, task->iou))
            continue;
        kept[result->finding_count] = *box;
        ULNA_TRY(
            ulna_result_add_finding(result, &task->labels, place_on_picture(box, &result->placement), err));
    }
    return ULNA_OK;
}

ulna_status ulna_detect(ulna_inference *inference, ulna_gather *gather, bool suppresses, ulna_error *err)
{
    const ulna_fraction asked = inference->request->min_score;
    ulna_buffer candidates = {0};
    ulna_status status =
        gather(inference, asked.is_set ? asked.value : inference->task->min_score, &candidates, err);
    if (status == ULNA_OK)
        status = choose(inference, (const ulna_detection *)candidates.bytes,
                        candidates.size / sizeof(ulna_detection), suppresses, err);
    ulna_free(candidates.bytes);
    return status;
}
