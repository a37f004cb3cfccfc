/* A request once its envelope is read, whatever form it came in. The commands build one from files and flags.
 */
#ifndef ULNA_INFER_PARSED_H
#define ULNA_INFER_PARSED_H

#include "server/codec/array.h"
#include "server/codec/picture.h"
#include "server/infer/request.h"

typedef enum {
    ULNA_INPUT_NUMBERS, /* JSON text */
    ULNA_INPUT_ARRAY,   /* a .npy file or a binary tensor */
    ULNA_INPUT_RAW,     /* bytes of the input's own type, with no shape */
    ULNA_INPUT_PICTURE,
} ulna_input_kind;

/* An input that is not yet decoded. */
typedef struct {
    ulna_input_kind kind;
    const char *name;  /* NULL for the next in the model's order */
    bool name_is_hint; /* a form's field, which is often just "file" */
    /* The datatype is NULL, and the rank unknown, where they were not given. */
    ulna_array array;
    size_t count; /* of numbers, at most */
    ulna_picture picture;
} ulna_input;

typedef enum { ULNA_UNSAID, ULNA_NO, ULNA_YES } ulna_choice;

typedef struct {
    const char *name;
    ulna_choice binary;
    uint64_t classification; /* how many of its best elements to give instead, or 0 */
} ulna_wanted_output;

typedef struct {
    ulna_choice outputs, dequantize, profile, binary, sequence_start, sequence_end;
    uint64_t top;    /* 0 when not given */
    float min_score; /* NaN when not given */
    bool png;        /* the answer is the mask alone */
} ulna_request_options;

struct ulna_request {
    ulna_dialect dialect;
    ulna_request_limits limits;
    ulna_envelope envelope;
    ulna_request_options options;
    ulna_input *inputs;
    size_t input_count;
    ulna_wanted_output *wanted; /* none for all */
    size_t wanted_count;
    ulna_bytes binary; /* what is left of the binary tensors after the JSON */
    ulna_region region;
    ulna_account *account; /* may be NULL */
    size_t held;           /* in small pieces, which are paid for together */
};

/* With no inputs. NULL when memory runs out. */
ulna_request *ulna_request_create(ulna_dialect dialect, const ulna_request_limits *limits);

/* Sets an option from its text, wherever that came from. An unknown key is passed over. */
ulna_status ulna_request_set(ulna_request *request, const char *key, const char *value, ulna_error *err);
bool ulna_is_request_option(const char *key);

/* Adds a picture, a .npy file, a JSON array, or all that a JSON request holds. `file` must outlive the
 * request; `name` is copied and may be NULL. */
ulna_status ulna_request_add_file(ulna_request *request, const char *name, ulna_bytes file, ulna_error *err);

/* Copies the input and its name. */
ulna_status ulna_request_add_input(ulna_request *request, const ulna_input *input, ulna_error *err);

/* Frees `memory` with the request, or at once when that cannot be arranged. */
ulna_status ulna_request_hold(ulna_request *request, void *memory, ulna_error *err);

/* Reads a JSON body. A bare array is the input called `name`. */
ulna_status ulna_request_add_json(ulna_request *request, const char *name, ulna_bytes text, ulna_error *err);

#endif
