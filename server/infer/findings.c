#include "server/infer/findings.h"

#include <math.h>
#include <string.h>

#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "server/codec/base64.h"
#include "server/codec/json_writer.h"
#include "server/infer/outputs.h"
#include "server/vision/detect.h"
#include "server/vision/mask.h"
#include "server/vision/rank.h"

enum { DEFAULT_TOP = 5, DEEPSTACK_LIMIT = 20 }; /* Frigate fails on a 21st prediction */

static bool has_task(const ulna_served_info *about, const char *task)
{
    return about->task && strcmp(about->task, task) == 0;
}

ulna_status ulna_check_task(const ulna_request *request, const ulna_served_info *about, ulna_error *err)
{
    if (request->dialect == ULNA_DIALECT_DEEPSTACK && !has_task(about, "detect"))
        return ulna_fail(err, ULNA_INVALID, "model '%s' gives no detections, expected a detector",
                         about->name);
    if (request->options.png && !has_task(about, "segment"))
        return ulna_fail(err, ULNA_INVALID, "format is png, but model '%s' gives no mask", about->name);
    return ULNA_OK;
}

static ulna_placement placement_of(const ulna_result *result)
{
    const ulna_vision *vision = result->about->vision;
    const size_t input = vision->picture_input;
    return result->decoded.has_picture
               ? result->decoded.placement
               : ulna_intake_identity(&vision->intakes[input], &result->decoded.tensors[input]);
}

/* Opens an item of a list. A class without a label goes by its number. */
static void write_label(ulna_buffer *json, const ulna_vision *vision, int64_t index, bool is_first)
{
    const char *label = ulna_label(&vision->labels, index);
    ulna_buffer_text(json, is_first ? "{\"label\":" : ",{\"label\":");
    if (label)
        ulna_json_string(json, label);
    else
        ulna_buffer_print(json, "\"%lld\"", (long long)index);
}

static void write_index_and(ulna_buffer *json, int64_t index, const char *key, float value)
{
    ulna_buffer_text(json, ",\"index\":");
    ulna_json_integer(json, index);
    ulna_buffer_text(json, key);
    ulna_json_float(json, value);
}

static ulna_status write_classes(const ulna_result *result, ulna_buffer *json, ulna_error *err)
{
    const ulna_vision *vision = result->about->vision;
    const ulna_tensor *scores = &result->outputs[vision->scores];
    const uint64_t asked = result->request->options.top;
    const size_t count = ulna_tensor_count(scores),
                 top = (size_t)ULNA_MIN(asked ? asked : DEFAULT_TOP, count);
    if (!result->about->task && !asked)
        return ULNA_OK;
    ULNA_TRY(ulna_pay_for_answer(result->request, (uint64_t)top * ULNA_CLASS_MEMORY, err));
    ulna_ranked *best = ulna_calloc(2 * top + 1, sizeof *best);
    if (!best)
        return ulna_no_memory(err);
    ulna_rank_best(scores, 0, count, top, best);
    if (vision->softmax)
        ulna_rank_softmax(scores, best, top);
    ulna_buffer_text(json, ",\"classes\":[");
    for (size_t i = 0; i < top && !(best[i].score < result->request->options.min_score); i++) {
        write_label(json, vision, (int64_t)best[i].index, i == 0);
        write_index_and(json, (int64_t)best[i].index, ",\"score\":", best[i].score);
        ulna_buffer_text(json, "}");
    }
    ulna_buffer_text(json, "]");
    ulna_free(best);
    return ULNA_OK;
}

/* DeepStack's clients measure the picture without turning it upright, and cannot use a class without a label.
 */
static ulna_status write_detections(const ulna_result *result, ulna_buffer *json, size_t *count,
                                    ulna_error *err)
{
    const ulna_vision *vision = result->about->vision;
    const ulna_request_options *options = &result->request->options;
    const bool is_deepstack = result->request->dialect == ULNA_DIALECT_DEEPSTACK;
    const uint64_t wanted = options->top ? options->top : is_deepstack ? DEEPSTACK_LIMIT : UINT64_MAX;
    const ulna_detection_filter filter = {isnan(options->min_score) ? vision->min_score : options->min_score,
                                          (size_t)ULNA_MIN(wanted, vision->max_detections), is_deepstack};
    const ulna_placement placement = placement_of(result);
    ulna_buffer found = {0};
    const ulna_status status = ulna_detect(vision, result->outputs, &placement, &filter, &found, err);
    *count = found.size / sizeof(ulna_detection);
    ulna_buffer_text(json, is_deepstack ? ",\"predictions\":[" : ",\"detections\":[");
    for (size_t i = 0; i < *count; i++) {
        const ulna_detection *detection = (const ulna_detection *)found.bytes + i;
        const ulna_box box = ulna_detection_box(detection, &placement, is_deepstack);
        write_label(json, vision, detection->index, i == 0);
        if (is_deepstack) {
            ulna_buffer_text(json, ",\"confidence\":");
            ulna_json_float(json, detection->score);
        } else {
            write_index_and(json, detection->index, ",\"score\":", detection->score);
        }
        ulna_buffer_print(json, ",\"x_min\":%lld,\"y_min\":%lld,\"x_max\":%lld,\"y_max\":%lld}",
                          (long long)box.low[ULNA_X], (long long)box.low[ULNA_Y], (long long)box.high[ULNA_X],
                          (long long)box.high[ULNA_Y]);
    }
    ulna_buffer_text(json, "]");
    ulna_free(found.bytes);
    return status;
}

static ulna_status draw_mask(const ulna_result *result, ulna_buffer *png, uint64_t *areas, ulna_error *err)
{
    const ulna_vision *vision = result->about->vision;
    const ulna_placement placement = placement_of(result);
    return ulna_mask_write(&result->outputs[vision->scores], &vision->intakes[vision->picture_input],
                           &placement, png, areas, err);
}

static ulna_status write_mask(const ulna_result *result, ulna_buffer *json, ulna_error *err)
{
    const size_t width = result->decoded.placement.axes[ULNA_X].picture;
    const size_t height = result->decoded.placement.axes[ULNA_Y].picture;
    uint64_t areas[ULNA_MASK_CLASSES] = {0};
    ulna_ranked shares[ULNA_MASK_CLASSES];
    ulna_buffer png = {0};
    const ulna_status status = draw_mask(result, &png, areas, err);
    for (size_t i = 0; i < ULNA_MASK_CLASSES; i++)
        shares[i] = (ulna_ranked){i, (float)((double)areas[i] / (double)width / (double)height)};
    ulna_rank_sort(shares, ULNA_MASK_CLASSES);
    ulna_buffer_print(json, ",\"mask\":{\"width\":%zu,\"height\":%zu,\"classes\":[", width, height);
    for (size_t i = 0; i < ULNA_MASK_CLASSES && shares[i].score > 0; i++) {
        write_label(json, result->about->vision, (int64_t)shares[i].index, i == 0);
        write_index_and(json, (int64_t)shares[i].index, ",\"share\":", shares[i].score);
        ulna_buffer_text(json, "}");
    }
    ulna_buffer_text(json, "],\"png\":\"");
    ulna_base64_encode(json, ulna_buffer_bytes(&png));
    ulna_buffer_text(json, "\"}");
    ulna_free(png.bytes);
    return status;
}

/* A batch has no one list of findings. */
static bool is_batch(const ulna_result *result)
{
    const ulna_vision *vision = result->about->vision;
    if (vision->decoder == ULNA_DECODER_NONE)
        return false;
    const ulna_shape *shape = &result->outputs[vision->scores].shape;
    return shape->rank > 1 && shape->dims[0] != 1 &&
           (shape->rank > 2 || result->about->info->outputs[vision->scores].shape.dims[0] == ULNA_FREE_AXIS);
}

ulna_status ulna_write_findings(const ulna_result *result, ulna_buffer *json, ulna_error *err)
{
    size_t count;
    if (is_batch(result))
        return ULNA_OK;
    if (result->about->vision->decoder == ULNA_DECODER_CLASSIFY)
        return write_classes(result, json, err);
    if (has_task(result->about, "detect"))
        return write_detections(result, json, &count, err);
    return has_task(result->about, "segment") && result->decoded.has_picture ? write_mask(result, json, err)
                                                                             : ULNA_OK;
}

ulna_status ulna_write_deepstack(const ulna_result *result, ulna_answer *answer, ulna_error *err)
{
    const unsigned long long ms = 1000000, spent = (answer->decode_ns + answer->infer_ns + ms / 2) / ms;
    size_t count;
    ulna_buffer_text(&answer->body, "{\"success\":true");
    ULNA_TRY(write_detections(result, &answer->body, &count, err));
    ulna_buffer_print(&answer->body,
                      ",\"count\":%zu,\"inferenceMs\":%llu,\"processMs\":%llu,\"duration\":%llu}\n", count,
                      (answer->infer_ns + ms / 2) / ms, spent, spent);
    return ULNA_OK;
}

ulna_status ulna_write_mask_file(const ulna_result *result, ulna_answer *answer, ulna_error *err)
{
    uint64_t areas[ULNA_MASK_CLASSES] = {0};
    answer->content_type = "image/png";
    return draw_mask(result, &answer->body, areas, err);
}
