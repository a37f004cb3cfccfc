/* What the functions of ulna.h share. */
#ifndef ULNA_API_CALL_H
#define ULNA_API_CALL_H

#include <locale.h>

#include "engine/base/error.h"

/* A call works in the "C" locale, so that numbers and letter case mean the same in every host program. */
typedef struct {
    locale_t host;
    ulna_error err;
} ulna_api_call;

void ulna_api_enter(ulna_api_call *call);

/* Gives the thread its locale back, and keeps a failure's message for ulna_last_error. */
ulna_status ulna_api_leave(const ulna_api_call *call, ulna_status status);

/* Fails a function for a fault in its arguments. */
#define ULNA_API_EXPECT(condition, message)     \
    do {                                        \
        if (!(condition)) {                     \
            ulna_api_refuse(__func__, message); \
            return ULNA_INVALID;                \
        }                                       \
    } while (0)
void ulna_api_refuse(const char *function, const char *message);

/* Stores a fact, if the caller wants it. */
#define ULNA_API_GIVE(place, value) ((place) ? (void)(*(place) = (value)) : (void)0)

#endif
