/* A request's options, described by tables. Unlike settings, their text comes from programs, and is taken as
 * it is. */
#ifndef ULNA_SESSION_OPTIONS_H
#define ULNA_SESSION_OPTIONS_H

#include "engine/tasks/request.h"

typedef enum {
    ULNA_OPTION_TEXT,     /* const char * */
    ULNA_OPTION_SWITCH,   /* ulna_switch; an empty text is yes */
    ULNA_OPTION_COUNT,    /* uint64_t */
    ULNA_OPTION_POSITIVE, /* uint64_t, above 0 */
    ULNA_OPTION_FRACTION, /* ulna_fraction, from 0 to 1 */
    ULNA_OPTION_LIST,     /* ulna_list, from texts separated by commas; a repeated option adds to it */
    ULNA_OPTION_SETTING,  /* the key of that name in a ulna_model_settings */
} ulna_option_kind;

typedef struct {
    const char *key;
    ulna_option_kind kind;
    size_t offset;
} ulna_option;

/* Of ulna_request. Ends with a NULL key. */
extern const ulna_option ulna_request_options[];

/* In any letter case. NULL when there is none. */
const ulna_option *ulna_option_find(const ulna_option *options, const char *key);

/* Stores the value in the option's field of `owner`. Text is copied to `region`. */
ulna_status ulna_option_store(const ulna_option *option, const char *value, void *owner, ulna_region *region,
                              ulna_error *err);

/* Adds one text, as it is, to an option that is a list. */
ulna_status ulna_option_append(const ulna_option *option, const char *item, void *owner, ulna_region *region,
                               ulna_error *err);

/* For a key that is none of them: the option that it is a slip for, or another toolkit's name for; or NULL.
 */
const char *ulna_option_meant(const ulna_option *options, const char *key);

#endif
