/* Every failure is a status for the program and a message for the person. Nothing aborts. */
#ifndef ULNA_BASE_ERROR_H
#define ULNA_BASE_ERROR_H

#include "engine/include/ulna.h"

typedef struct {
    char message[1024];
} ulna_error;

__attribute__((format(printf, 2, 3))) void ulna_error_set(ulna_error *err, const char *format, ...);

/* Puts "<context>: " before the message that `err` already holds. */
__attribute__((format(printf, 2, 3))) void ulna_error_prefix(ulna_error *err, const char *format, ...);

/* Says whether it was the system that had no more, or the budget. */
void ulna_error_set_no_memory(ulna_error *err);

/* These are macros so that static analysis sees which status comes back. */
#define ulna_fail(err, status, ...) (ulna_error_set(err, __VA_ARGS__), (ulna_status)(status))
#define ulna_fail_in(err, status, ...) (ulna_error_prefix(err, __VA_ARGS__), (ulna_status)(status))
#define ulna_no_memory(err) (ulna_error_set_no_memory(err), (ulna_status)ULNA_NO_MEMORY)

/* Returns a failure from the calling function. */
#define ULNA_TRY(call)                     \
    do {                                   \
        const ulna_status tried_ = (call); \
        if (tried_ != ULNA_OK)             \
            return tried_;                 \
    } while (0)

#endif
