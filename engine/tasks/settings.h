/* How a model is treated. A setting is a field here, a row in engine/session/keys.c, and a line each in
 * config/ulna.conf and docs/settings.md. */
#ifndef ULNA_TASKS_SETTINGS_H
#define ULNA_TASKS_SETTINGS_H

#include "engine/base/keys.h"

typedef enum { ULNA_COLORS_RGB, ULNA_COLORS_BGR } ulna_colors;
typedef enum { ULNA_FIT_AUTO, ULNA_FIT_STRETCH, ULNA_FIT_CROP, ULNA_FIT_LETTERBOX } ulna_picture_fit;
typedef enum { ULNA_PICTURE_AUTO, ULNA_PICTURE_NHWC, ULNA_PICTURE_NCHW } ulna_picture_layout;

/* Zero, NULL or empty means that the model decides. */
typedef struct {
    const char *name;
    const char *backend;
    ulna_switch fp16;
    const char *labels;    /* a file */
    const char *signature; /* of a TFLite model */
    size_t max_opset;      /* the newest ONNX opset to accept */
    ulna_list outputs;
    ulna_list
        state; /* names in pairs: an input, then the output that feeds it in a sequence's next request */
    ulna_triple mean, std;
    ulna_triple background; /* what shows through a transparent picture */
    ulna_colors colors;
    ulna_picture_fit resize;
    ulna_picture_layout layout;
    size_t width, height;    /* of a picture input whose axes are free */
    size_t max_input_pixels; /* the most that a picture gives to those axes unasked */
    const char *decoder;     /* a task family's name, or "auto" */
    ulna_switch softmax;
    float min_score, iou;
    size_t max_detections;
} ulna_model_settings;

#endif
