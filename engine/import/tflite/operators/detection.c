/* Operators that pick boxes. */
#include "engine/layers/detection.h"
#include "engine/import/tflite/flexbuffer.h"
#include "engine/import/tflite/operator.h"

static ulna_status lower_postprocess(tflite_operator *op)
{
    static const char keys[] =
        "num_classes max_detections max_classes_per_detection detections_per_class nms_score_threshold "
        "nms_iou_threshold y_scale x_scale h_scale w_scale use_regular_nms";
    flex_value options;
    ULNA_TRY(tflite_flex_options(op, keys, &options));
    const ulna_detection_postprocess_params params = {
        .classes = flex_integer(flex_member(options, "num_classes"), 0),
        .max_detections = flex_integer(flex_member(options, "max_detections"), 0),
        .max_classes_per_detection = flex_integer(flex_member(options, "max_classes_per_detection"), 0),
        .detections_per_class = flex_integer(flex_member(options, "detections_per_class"), 100),
        .score_threshold = flex_float(flex_member(options, "nms_score_threshold")),
        .iou_threshold = flex_float(flex_member(options, "nms_iou_threshold")),
        .scales = {flex_float(flex_member(options, "y_scale")), flex_float(flex_member(options, "x_scale")),
                   flex_float(flex_member(options, "h_scale")), flex_float(flex_member(options, "w_scale"))},
        .regular = flex_integer(flex_member(options, "use_regular_nms"), false),
    };
    /* Old converters declared the outputs with the inputs' type. They are floats all the same. */
    for (size_t i = 0; i < op->output_count; i++)
        op->out[i] = ulna_graph_tensor(op->graph, op->out[i]->name, ULNA_FLOAT32);
    return tflite_finish(op, &ulna_op_detection_postprocess, &params, op->in, 3);
}

/* Outputs: indices, in V5 their scores, their number. */
static ulna_status lower_suppression(tflite_operator *op)
{
    ulna_tensor *outputs[] = {op->out[0], op->out[op->output_count - 1], op->out[1]};
    ulna_graph_layer(op->graph, NULL, &ulna_op_non_max_suppression,
                     &(ulna_non_max_suppression_params){.inclusive = true}, op->in, op->input_count, outputs,
                     op->output_count);
    return ULNA_OK;
}

const tflite_row tflite_detection_rows[] = {
    {"TFLite_Detection_PostProcess", lower_postprocess, .inputs = {3, 3}, .outputs = 4, .is_custom = true},
    {"NON_MAX_SUPPRESSION_V4", lower_suppression, .inputs = {5, 5}, .outputs = 2},
    {"NON_MAX_SUPPRESSION_V5", lower_suppression, .inputs = {6, 6}, .outputs = 3},
    {NULL},
};
