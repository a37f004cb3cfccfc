/* The settings of [server] and of each [model NAME]. A key is a field here, a row in keys.c, and a line each
 * in ulna.conf and docs/settings.md. Once loaded they are immutable, and any thread may read them. */
#ifndef ULNA_CONFIG_SETTINGS_H
#define ULNA_CONFIG_SETTINGS_H

#include <stdint.h>

#include "engine/graph/error.h"
#include "engine/graph/region.h"

typedef struct {
    const char **at;
    size_t count;
} ulna_list;

/* A number for each of red, green and blue. */
typedef struct {
    bool is_set;
    float at[3];
} ulna_triple;

typedef enum { ULNA_SWITCH_UNSET, ULNA_SWITCH_OFF, ULNA_SWITCH_ON } ulna_switch;
typedef enum { ULNA_COLORS_RGB, ULNA_COLORS_BGR } ulna_colors;
typedef enum { ULNA_FIT_AUTO, ULNA_FIT_STRETCH, ULNA_FIT_CROP, ULNA_FIT_LETTERBOX } ulna_picture_fit;
typedef enum { ULNA_PICTURE_AUTO, ULNA_PICTURE_NHWC, ULNA_PICTURE_NCHW } ulna_picture_layout;
typedef enum {
    ULNA_DECODER_AUTO,
    ULNA_DECODER_NONE,
    ULNA_DECODER_CLASSIFY,
    ULNA_DECODER_SSD,
    ULNA_DECODER_YOLOV5,
    ULNA_DECODER_YOLOV8,
    ULNA_DECODER_SEGMENT
} ulna_decoder;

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
    ulna_decoder decoder;
    ulna_switch softmax;
    float min_score, iou;
    size_t max_detections;
} ulna_model_settings;

typedef enum { ULNA_LOG_DEBUG, ULNA_LOG_INFO, ULNA_LOG_WARNING, ULNA_LOG_ERROR } ulna_log_level;
typedef enum { ULNA_LOG_TEXT, ULNA_LOG_JSON } ulna_log_format;

enum { ULNA_MAX_WORKERS = 256 };

typedef struct ulna_settings {
    const char *listen;
    ulna_list models;
    size_t workers, threads; /* 0 for the number of big cores */
    const char *backend;
    ulna_switch fp16, watch, model_control;
    const char *detection_model;
    const char *opencl_device, *cache_dir;

    const char *api_key, *api_key_file;
    const char *key_origin; /* where one of those two was last given, even if empty; for messages */
    ulna_switch public_monitoring;
    ulna_list cors_origins, allowed_hosts;

    ulna_log_level log_level;
    ulna_log_format log_format;

    size_t max_memory;        /* 0 to follow the machine */
    uint64_t load_timeout_ns; /* 0 to follow the backend */
    size_t max_body, max_json, max_nesting, max_pixels;
    size_t max_queue, max_request_memory, max_connections, max_sequences, max_model_memory;
    uint64_t receive_timeout_ns, answer_timeout_ns, idle_timeout_ns, sequence_timeout_ns, stuck_timeout_ns;

    struct ulna_model_section {
        ulna_model_settings model;
        struct ulna_model_section *next;
    } * sections;
    ulna_region region;
} ulna_settings;

/* The defaults, then `file` (when that is NULL, the one that ULNA_CONFIG names, if any), then ULNA_<KEY> from
 * the environment. The caller frees `settings`, after a failure too. */
ulna_status ulna_settings_load(ulna_settings *settings, const char *file, ulna_error *err);
void ulna_settings_free(ulna_settings *settings);

/* Overrides a [server] key from the flag of that name, in which - stands for _. The value is copied. */
ulna_status ulna_settings_set(ulna_settings *settings, const char *flag, const char *value, ulna_error *err);

/* The model's section, if it has one, with the server's backend and fp16 where it names none. Its text is
 * borrowed from `settings`, which may be NULL, and from `name`. */
ulna_model_settings ulna_settings_for_model(const ulna_settings *settings, const char *name);

#endif
