#include "server/vision/vision.h"

#include <string.h>

#include "server/vision/mask.h"
#include "server/vision/yolo.h"

/* The length of the last axis that is not 1, if the others all are or the first is a free batch. Otherwise 0.
 */
static size_t list_length(const ulna_tensor *tensor)
{
    const ulna_shape *shape = &tensor->shape;
    int64_t length = 1;
    for (int i = shape->rank > 1 && shape->dims[0] == ULNA_FREE_AXIS; i < shape->rank; i++) {
        if (shape->dims[i] == 1)
            continue;
        if (length != 1)
            return 0;
        length = shape->dims[i];
    }
    return shape->rank > 0 && length > 0 ? (size_t)length : 0;
}

static bool holds_scores(const ulna_tensor *tensor)
{
    return tensor->type != ULNA_COMPLEX64 && (ulna_types[tensor->type].is_float ||
                                              ulna_is_quantized(tensor) || ulna_is_byte_type(tensor->type));
}

static size_t find_role(const ulna_model_info *info, ulna_role role)
{
    for (size_t i = 0; i < info->output_count; i++)
        if (info->roles[i] == role)
            return i;
    return SIZE_MAX;
}

static bool find_ssd_by_role(const ulna_model_info *info, ulna_vision *vision)
{
    vision->boxes = find_role(info, ULNA_ROLE_BOXES);
    vision->classes = find_role(info, ULNA_ROLE_CLASSES);
    vision->scores = find_role(info, ULNA_ROLE_SCORES);
    vision->count = find_role(info, ULNA_ROLE_COUNT);
    return vision->boxes != SIZE_MAX && vision->classes != SIZE_MAX && vision->scores != SIZE_MAX;
}

/* Boxes [1, N, 4], a count, and two lists [1, N] that their names tell apart, or else their order: TensorFlow
 * 1 gives boxes, classes, scores, count, and TensorFlow 2 gives scores, boxes, count, classes. */
static bool find_ssd_by_shape(const ulna_model_info *info, ulna_vision *vision)
{
    size_t lists[4], list_count = 0;
    vision->boxes = vision->count = SIZE_MAX;
    for (size_t i = 0; info->output_count <= 4 && i < info->output_count; i++) {
        const ulna_tensor *output = &info->outputs[i];
        if (output->type == ULNA_COMPLEX64)
            return false;
        if (output->shape.rank == 3 && output->shape.dims[2] == 4 && vision->boxes == SIZE_MAX)
            vision->boxes = i;
        else if (output->shape.rank == 2)
            lists[list_count++] = i;
        else if (output->shape.rank == 0 || output->shape.rank == 1)
            vision->count = i;
    }
    if (vision->boxes == SIZE_MAX || list_count != 2)
        return false;
    const ulna_tensor *first = &info->outputs[lists[0]], *second = &info->outputs[lists[1]];
    const bool scores_first =
        strcasestr(first->name, "score") || strcasestr(second->name, "class") ||
        (!strcasestr(second->name, "score") && !strcasestr(first->name, "class") && lists[0] < vision->boxes);
    vision->scores = lists[!scores_first];
    vision->classes = lists[scores_first];
    const int64_t rows = info->outputs[vision->boxes].shape.dims[1];
    return first->shape.dims[1] == rows && second->shape.dims[1] == rows;
}

/* The only list of probabilities, or else the first list of scores. */
static size_t find_class_scores(const ulna_model_info *info)
{
    size_t found = SIZE_MAX;
    for (size_t i = info->output_count; i-- > 0;)
        if (list_length(&info->outputs[i]) && holds_scores(&info->outputs[i]) &&
            (found == SIZE_MAX || info->roles[found] != ULNA_ROLE_PROBABILITIES ||
             info->roles[i] == ULNA_ROLE_PROBABILITIES))
            found = i;
    return found;
}

static ulna_decoder guess_decoder(const ulna_model_info *info, size_t label_count, ulna_vision *vision)
{
    const ulna_intake *intake = &vision->intakes[vision->picture_input];
    if (find_ssd_by_role(info, vision) || (intake->table && find_ssd_by_shape(info, vision)))
        return ULNA_DECODER_SSD;
    vision->scores = find_class_scores(info);
    if (vision->scores != SIZE_MAX)
        return ULNA_DECODER_CLASSIFY;
    vision->scores = 0;
    if (!intake->table || info->output_count != 1 || info->outputs[0].type == ULNA_COMPLEX64)
        return ULNA_DECODER_NONE;
    return ulna_looks_like_mask(&info->outputs[0], intake, label_count)
               ? ULNA_DECODER_SEGMENT
               : ulna_yolo_guess(&info->outputs[0].shape, intake->size, label_count);
}

static ulna_status find_outputs(const ulna_model_info *info, ulna_vision *vision, ulna_error *err)
{
    const ulna_decoder decoder = vision->decoder;
    const char *needed = NULL;
    if (decoder == ULNA_DECODER_SSD) {
        if (!find_ssd_by_role(info, vision) && !find_ssd_by_shape(info, vision))
            needed = "boxes [1, N, 4], classes [1, N] and scores [1, N]";
    } else if (decoder == ULNA_DECODER_CLASSIFY) {
        vision->scores = find_class_scores(info);
        needed = vision->scores == SIZE_MAX ? "a list of scores" : NULL;
    } else if (decoder != ULNA_DECODER_NONE) {
        const int rank = info->output_count ? info->outputs[0].shape.rank : 0;
        const bool is_mask = decoder == ULNA_DECODER_SEGMENT;
        if ((rank != ULNA_UNKNOWN_RANK && rank != 3 && rank != (is_mask ? 4 : 2)) ||
            info->outputs[0].type == ULNA_COMPLEX64)
            needed = is_mask ? "a first output of 3 or 4 axes" : "a first output of 2 or 3 axes";
    }
    return needed ? ulna_fail(err, ULNA_INVALID,
                              "the decoder in the settings needs %s, which the model lacks", needed)
                  : ULNA_OK;
}

static ulna_label_hints hints_for(const ulna_model_info *info, const ulna_vision *vision)
{
    switch (vision->decoder) {
    case ULNA_DECODER_CLASSIFY:
        return (ulna_label_hints){list_length(&info->outputs[vision->scores])};
    case ULNA_DECODER_SSD:
        return (ulna_label_hints){.no_background = info->roles[vision->classes] == ULNA_ROLE_CLASSES};
    default:
        return (ulna_label_hints){.no_background = vision->decoder == ULNA_DECODER_YOLOV5 ||
                                                   vision->decoder == ULNA_DECODER_YOLOV8};
    }
}

/* The labels' count helps to tell the decoder, and the decoder then helps to read the labels. */
static ulna_status choose_decoder(const ulna_model_info *info, ulna_bytes text, ulna_region *region,
                                  ulna_vision *vision, ulna_error *err)
{
    ulna_region scratch = {0};
    ulna_labels draft = {0};
    const ulna_status status =
        ulna_labels_read(text, (ulna_label_hints){.no_background = true}, &scratch, &draft, err);
    ulna_region_free(&scratch);
    if (status == ULNA_NO_MEMORY)
        return status;
    if (vision->decoder == ULNA_DECODER_AUTO)
        vision->decoder = guess_decoder(info, draft.count, vision);
    else
        ULNA_TRY(find_outputs(info, vision, err));
    return ulna_labels_read(text, hints_for(info, vision), region, &vision->labels, err);
}

static ulna_status check_label_count(const ulna_model_info *info, ulna_region *region, ulna_vision *vision,
                                     ulna_error *err)
{
    const size_t classes = hints_for(info, vision).count, count = vision->labels.count;
    const bool is_sparse = vision->labels.has_indices && count < classes;
    if (!classes || !count || count == classes || is_sparse)
        return ULNA_OK;
    vision->labels = (ulna_labels){0};
    vision->warning =
        ulna_region_print(region, "%zu labels came for the %zu classes of output '%s', so they are not used",
                          count, classes, info->outputs[vision->scores].name);
    return vision->warning ? ULNA_OK : ulna_no_memory(err);
}

static const char *name_task(const ulna_vision *vision, const ulna_model_settings *settings)
{
    switch (vision->decoder) {
    case ULNA_DECODER_NONE:
        return NULL;
    case ULNA_DECODER_CLASSIFY:
        return vision->labels.count || settings->decoder == ULNA_DECODER_CLASSIFY ? "classify" : NULL;
    case ULNA_DECODER_SEGMENT:
        return "segment";
    default:
        return "detect";
    }
}

ulna_status ulna_vision_create(const ulna_model_info *info, const ulna_model_settings *settings,
                               ulna_bytes labels, ulna_region *region, ulna_vision *vision, ulna_error *err)
{
    *vision = (ulna_vision){
        .intakes = ulna_region_new(region, ulna_intake, info->input_count + 1),
        .decoder = settings->decoder,
        .softmax = settings->softmax == ULNA_SWITCH_ON,
        .min_score = settings->min_score > 0 ? settings->min_score : 0.4F,
        .iou = settings->iou > 0 ? settings->iou : 0.45F,
        .max_detections = settings->max_detections ? settings->max_detections : 100,
    };
    if (!vision->intakes)
        return ulna_no_memory(err);
    for (size_t i = info->input_count; i-- > 0;) {
        ULNA_TRY(ulna_intake_create(&info->inputs[i], &info->metadata, i == 0, settings, region,
                                    &vision->intakes[i], err));
        vision->picture_input = vision->intakes[i].table ? i : vision->picture_input;
    }
    ULNA_TRY(choose_decoder(info, labels, region, vision, err));
    ULNA_TRY(check_label_count(info, region, vision, err));
    vision->task = name_task(vision, settings);
    return ULNA_OK;
}
