#include "config/keys.h"

#include <ctype.h>

#include "engine/graph/util.h"
#include "engine/runtime/threads.h"

#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})
#define SERVER(name, kind) #name, ULNA_KEY_##kind, offsetof(ulna_settings, name)
#define TIMEOUT(name) #name, ULNA_KEY_DURATION, offsetof(ulna_settings, name##_ns)
#define MODEL(name, kind) #name, ULNA_KEY_##kind, offsetof(ulna_model_settings, name)

const ulna_key ulna_server_keys[] = {
    {SERVER(listen, TEXT), "127.0.0.1:8000"},
    {SERVER(models, PATHS)},
    {SERVER(workers, COUNT), NULL, 1, ULNA_MAX_WORKERS},
    {SERVER(threads, COUNT), NULL, 1, ULNA_MAX_THREADS},
    {SERVER(backend, TEXT), "cpu"},
    {SERVER(fp16, SWITCH), "no"},
    {SERVER(opencl_device, TEXT)},
    {SERVER(cache_dir, PATH)},
    {SERVER(watch, SWITCH), "yes"},
    {SERVER(model_control, SWITCH), "no"},
    {SERVER(detection_model, TEXT)},
    {SERVER(api_key, TEXT)},
    {SERVER(api_key_file, PATH)},
    {SERVER(public_monitoring, SWITCH), "no"},
    {SERVER(cors_origins, LIST)},
    {SERVER(allowed_hosts, LIST)},
    {SERVER(log_level, WORD), "info", WORDS("debug", "info", "warning", "error")},
    {SERVER(log_format, WORD), "text", WORDS("text", "json")},
    {SERVER(max_memory, SIZE)},
    {SERVER(max_body, SIZE), "64 MiB"},
    {SERVER(max_json, SIZE), "1 MiB"},
    {SERVER(max_nesting, COUNT), "32", 4, 512},
    {SERVER(max_pixels, COUNT), "64000000", 1, 1 << 28},
    {SERVER(max_queue, COUNT), "256", 1, 1 << 16},
    {SERVER(max_request_memory, SIZE), "256 MiB"},
    {SERVER(max_connections, COUNT), "1024", 1, 1 << 16},
    {SERVER(max_sequences, COUNT), "256", 1, 1 << 16},
    {SERVER(max_model_memory, SIZE), "2 GiB"},
    {TIMEOUT(load_timeout)},
    {TIMEOUT(receive_timeout), "30 s"},
    {TIMEOUT(answer_timeout), "60 s"},
    {TIMEOUT(idle_timeout), "120 s"},
    {TIMEOUT(sequence_timeout), "60 s"},
    {TIMEOUT(stuck_timeout), "30 s"},
    {0},
};

const ulna_key ulna_model_keys[] = {
    {MODEL(backend, TEXT)},
    {MODEL(fp16, SWITCH)},
    {MODEL(labels, PATH)},
    {MODEL(signature, TEXT)},
    {MODEL(max_opset, COUNT), NULL, 1, 1000},
    {MODEL(outputs, LIST)},
    {MODEL(state, PAIRS)},
    {MODEL(mean, TRIPLE)},
    {MODEL(std, TRIPLE), .min = 1},
    {MODEL(background, TRIPLE), .max = 255},
    {MODEL(colors, WORD), WORDS("rgb", "bgr")},
    {MODEL(resize, WORD), WORDS("auto", "stretch", "crop", "letterbox")},
    {MODEL(layout, WORD), WORDS("auto", "nhwc", "nchw")},
    {MODEL(width, COUNT), NULL, 1, 1 << 16},
    {MODEL(height, COUNT), NULL, 1, 1 << 16},
    {MODEL(max_input_pixels, COUNT), NULL, 1, 1 << 28},
    {MODEL(decoder, WORD), WORDS("auto", "none", "classify", "ssd", "yolov5", "yolov8", "segment")},
    {MODEL(softmax, SWITCH)},
    {MODEL(min_score, FRACTION)},
    {MODEL(iou, FRACTION)},
    {MODEL(max_detections, COUNT), NULL, 1, 10000},
    {0},
};

_Static_assert(ULNA_COUNT(ulna_server_keys) <= ULNA_MAX_KEYS && ULNA_COUNT(ulna_model_keys) <= ULNA_MAX_KEYS,
               "raise ULNA_MAX_KEYS");

static bool is_spelling_of(const char *given, const char *name)
{
    for (; *name; given++, name++)
        if (tolower((unsigned char)*given) != *name && !(*name == '_' && (*given == '-' || *given == ' ')))
            return false;
    return !*given;
}

const ulna_key *ulna_key_find(const ulna_key *keys, const char *name)
{
    for (const ulna_key *key = keys; key->name; key++)
        if (is_spelling_of(name, key->name))
            return key;
    return NULL;
}

bool ulna_key_gives_api_key(const ulna_key *key)
{
    return key == ulna_key_find(ulna_server_keys, "api_key") ||
           key == ulna_key_find(ulna_server_keys, "api_key_file");
}
