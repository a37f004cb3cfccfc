/* From a request's bytes to its answer's bytes, in two phases: the envelope is read with no model at hand, so
 * that the request can join its model's queue; then a worker decodes, runs and encodes. A request belongs to
 * one thread at a time. Statuses map to HTTP: INVALID and UNSUPPORTED 400, NOT_FOUND 404, TOO_LARGE 413. */
#ifndef ULNA_INFER_REQUEST_H
#define ULNA_INFER_REQUEST_H

#include "server/base/budget.h"
#include "server/codec/buffer.h"
#include "server/models/served.h"

typedef enum {
    ULNA_DIALECT_ULNA,      /* POST /infer */
    ULNA_DIALECT_OIP,       /* POST /v2/models/NAME/infer */
    ULNA_DIALECT_DEEPSTACK, /* POST /v1/vision/... */
} ulna_dialect;

typedef struct {
    size_t body;     /* bytes once inflated, and of the tensors that a body becomes */
    size_t envelope; /* bytes of JSON apart from tensor data and base64 pictures */
    size_t nesting;
    size_t pixels;
} ulna_request_limits;

typedef struct {
    const char *key, *value; /* `value` is NULL for a bare key */
} ulna_query_option;

/* What arrived. The body is borrowed until the request is freed, the rest only for ulna_request_parse. */
typedef struct {
    ulna_dialect dialect;
    ulna_bytes body;
    const ulna_query_option *query;
    size_t query_count;
    const char *content_encoding; /* these two are the headers of that name, or NULL */
    const char *inference_header_content_length;
    ulna_request_limits limits;
    ulna_account *account; /* pays for all but the body and the decoding; outlives the request; may be NULL */
} ulna_message;

/* True when phase 1 is sure to be quick. */
bool ulna_message_is_light(const ulna_message *message);

/* What the server needs for routing and scheduling. Text is NULL when it was not given. */
typedef struct {
    const char *model, *version, *id;
    const char *api_key;     /* DeepStack's form field */
    uint64_t priority;       /* 1 is the highest; 0 when not given */
    uint64_t timeout_us;     /* 0 when not given */
    const char *sequence_id; /* a number comes as its digits; NULL for 0 and "" */
    bool sequence_start, sequence_end;
} ulna_envelope;

typedef struct ulna_request ulna_request;

/* Phase 1. The caller frees *out, which is NULL after a failure. */
ulna_status ulna_request_parse(const ulna_message *message, ulna_request **out, ulna_error *err);
void ulna_request_free(ulna_request *request); /* accepts NULL */

/* Valid as long as the request. */
const ulna_envelope *ulna_request_envelope(const ulna_request *request);

/* The bytes that decoding will take for this model, judged from headers and counts alone. */
size_t ulna_request_memory(const ulna_request *request, const ulna_served *served);

typedef struct {
    ulna_buffer body;         /* the caller frees body.bytes */
    const char *content_type; /* static */
    size_t header_length;     /* when not 0, binary tensors follow: send Inference-Header-Content-Length */
    uint64_t decode_ns, infer_ns, encode_ns;
} ulna_answer;

/* Phase 2. It adds the run to the model's profile. `queue_ns` is reported in the answer. After a failure
 * answer->body holds nothing. The caller rests the runner when it likes. */
ulna_status ulna_request_answer(const ulna_request *request, ulna_served *served, ulna_runner *runner,
                                const ulna_run_options *options, uint64_t queue_ns, ulna_answer *answer,
                                ulna_error *err);

#endif
