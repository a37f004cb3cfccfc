#include "engine/layers/detection.h"

#include "engine/layers/rules.h"

static ulna_status check_postprocess_params(const ulna_detection_postprocess_params *params, ulna_error *err)
{
    ULNA_REQUIRE(params->classes > 0 && params->max_detections > 0 && params->max_classes_per_detection > 0 &&
                     (params->detections_per_class > 0 || !params->regular),
                 err,
                 "it has %d classes, %d detections, %d classes a detection and %d detections a class, "
                 "expected positive numbers",
                 params->classes, params->max_detections, params->max_classes_per_detection,
                 params->detections_per_class);
    ULNA_REQUIRE(params->iou_threshold >= 0 && params->iou_threshold <= 1, err,
                 "iou_threshold is %g, expected 0 to 1", (double)params->iou_threshold);
    for (size_t i = 0; i < ULNA_COUNT(params->scales); i++)
        ULNA_REQUIRE(params->scales[i] > 0, err, "a scale is %g, expected a positive number",
                     (double)params->scales[i]);
    return ULNA_OK;
}

static ulna_status infer_postprocess(ulna_layer *layer, ulna_error *err)
{
    const ulna_detection_postprocess_params *params = layer->params;
    const ulna_tensor *offsets = layer->inputs[0], *scores = layer->inputs[1];
    ULNA_TRY(check_postprocess_params(params, err));
    for (size_t i = 0; i < 3; i++)
        ULNA_TRY(ulna_expect_kind(layer->inputs[i], ULNA_REALS, err));
    ULNA_TRY(ulna_expect_rank(offsets, 3, 3, err));
    ULNA_TRY(ulna_expect_rank(scores, 3, 3, err));
    const int64_t boxes = offsets->shape.dims[1];
    const int64_t columns = (int64_t)params->classes + (scores->shape.dims[2] > params->classes ? 1 : 0);
    ULNA_TRY(
        ulna_expect_shape(offsets, &(ulna_shape){3, {1, boxes, ULNA_MAX(offsets->shape.dims[2], 4)}}, err));
    ULNA_TRY(ulna_expect_shape(scores, &(ulna_shape){3, {1, boxes, columns}}, err));
    ULNA_TRY(ulna_expect_shape(layer->inputs[2], &(ulna_shape){2, {boxes, 4}}, err));

    const int64_t rows = (int64_t)params->max_detections * params->max_classes_per_detection;
    const ulna_shape shapes[] = {{3, {1, rows, 4}}, {2, {1, rows}}, {2, {1, rows}}, {1, {1}}};
    for (size_t i = 0; i < ULNA_COUNT(shapes); i++) {
        ULNA_TRY(ulna_expect_type(layer->outputs[i], ULNA_FLOAT32, err));
        layer->outputs[i]->shape = shapes[i];
    }
    const int64_t kept =
        ULNA_MIN(boxes, params->regular ? params->detections_per_class : params->max_detections);
    return ulna_expect_work((double)boxes * (double)kept * (params->regular ? params->classes : 1), err);
}

const ulna_op ulna_op_detection_postprocess = {
    .name = "detection_postprocess",
    .summary =
        "Decodes an SSD's boxes and suppresses overlaps, by each box's best class or, with `regular`, within "
        "each class. Inputs: offsets [1, boxes, 4] as y, x, height, width, which `scales` divide; scores "
        "[1, boxes, classes], optionally with a background class first; anchors [boxes, 4]. Outputs, FP32 "
        "and padded with zeros: boxes as y_min, x_min, y_max, x_max; classes; scores; their count.",
    .min_inputs = 3,
    .max_inputs = 3,
    .min_outputs = 4,
    .max_outputs = 4,
    ULNA_DEFAULTS(ulna_detection_postprocess_params, .classes = 1, .max_detections = 10,
                  .max_classes_per_detection = 1, .detections_per_class = 100, .iou_threshold = 0.5F,
                  .scales = {10, 10, 5, 5}),
    ULNA_PARAMS(ULNA_FIELD(ulna_detection_postprocess_params, classes),
                ULNA_FIELD(ulna_detection_postprocess_params, max_detections),
                ULNA_FIELD(ulna_detection_postprocess_params, max_classes_per_detection),
                ULNA_FIELD(ulna_detection_postprocess_params, detections_per_class),
                ULNA_FIELD(ulna_detection_postprocess_params, score_threshold),
                ULNA_FIELD(ulna_detection_postprocess_params, iou_threshold),
                {"scales", ULNA_PARAM_FLOAT, offsetof(ulna_detection_postprocess_params, scales), 4},
                ULNA_FIELD(ulna_detection_postprocess_params, regular)),
    .infer = infer_postprocess,
};

ulna_suppression_sizes ulna_suppression_sizes_of(const ulna_layer *layer)
{
    const ulna_shape *scores = &layer->inputs[ULNA_SUPPRESSION_SCORES]->shape;
    const int64_t limit = ulna_list_of(ulna_layer_input(layer, ULNA_SUPPRESSION_LIMIT)).at[0];
    const bool is_batch = scores->rank == 3;
    const int64_t boxes = scores->dims[scores->rank - 1];
    return (ulna_suppression_sizes){.batch = is_batch ? (size_t)scores->dims[0] : 1,
                                    .classes = is_batch ? (size_t)scores->dims[1] : 1,
                                    .boxes = (size_t)boxes,
                                    .limit = (size_t)ULNA_MAX(is_batch ? ULNA_MIN(limit, boxes) : limit, 0)};
}

static ulna_status infer_suppression(ulna_layer *layer, ulna_error *err)
{
    const ulna_tensor *boxes = layer->inputs[ULNA_SUPPRESSION_BOXES],
                      *scores = layer->inputs[ULNA_SUPPRESSION_SCORES];
    ULNA_TRY(ulna_expect_kind(boxes, ULNA_REALS, err));
    ULNA_TRY(ulna_expect_kind(scores, ULNA_REALS, err));
    ULNA_TRY(ulna_expect_rank(boxes, 2, 3, err));
    const bool is_batch = boxes->shape.rank == 3;
    ULNA_TRY(ulna_expect_rank(scores, is_batch ? 3 : 1, is_batch ? 3 : 1, err));
    ULNA_TRY(ulna_expect_list(ulna_layer_input(layer, ULNA_SUPPRESSION_LIMIT), 1, 1, err));
    for (size_t i = ULNA_SUPPRESSION_IOU; i < ULNA_SUPPRESSION_INPUT_COUNT; i++) {
        ULNA_TRY(ulna_expect_kind(ulna_layer_input(layer, i), ULNA_REALS, err));
        ULNA_TRY(ulna_expect_count(ulna_layer_input(layer, i), 1, 1, err));
    }
    const ulna_suppression_sizes n = ulna_suppression_sizes_of(layer);
    const int64_t count = (int64_t)n.boxes, rows = (int64_t)(n.batch * n.classes * n.limit);
    ULNA_TRY(ulna_expect_shape(
        boxes, is_batch ? &(ulna_shape){3, {(int64_t)n.batch, count, 4}} : &(ulna_shape){2, {count, 4}},
        err));

    const ulna_shape shapes[] = {{is_batch ? 2 : 1, {rows, 3}}, {is_batch ? 1 : 0, {1}}, {1, {rows}}};
    for (size_t i = 0; i < layer->output_count && i < ULNA_COUNT(shapes); i++) {
        ULNA_TRY(ulna_expect_kind(layer->outputs[i], i < 2 ? ULNA_INDICES : ULNA_REALS, err));
        layer->outputs[i]->shape = shapes[i];
    }
    return ulna_expect_work((double)ulna_tensor_count(scores) * (double)ULNA_MIN(n.limit, n.boxes), err);
}

const ulna_op ulna_op_non_max_suppression = {
    .name = "non_max_suppression",
    .summary =
        "Keeps each class's best boxes that do not overlap. Inputs: boxes [batch, boxes, 4] as corners, or "
        "`centered` as centre and size; scores [batch, classes, boxes]; optionally the most to keep for a "
        "class, the overlap above which (or, if `inclusive`, at which) a box goes, the score to exceed, and "
        "a "
        "sigma for soft suppression. Outputs: triples of batch, class and box, padded with zeros; their "
        "number; "
        "optionally their scores. For boxes [boxes, 4] and scores [boxes] it gives box indices.",
    .min_inputs = 2,
    .max_inputs = ULNA_SUPPRESSION_INPUT_COUNT,
    .min_outputs = 2,
    .max_outputs = 3,
    .shape_inputs = 1 << ULNA_SUPPRESSION_LIMIT,
    ULNA_DEFAULTS(ulna_non_max_suppression_params, 0),
    ULNA_PARAMS(ULNA_FIELD(ulna_non_max_suppression_params, centered),
                ULNA_FIELD(ulna_non_max_suppression_params, inclusive)),
    .infer = infer_suppression,
};
