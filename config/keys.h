/* The tables of keys, and how a key's text becomes its value. */
#ifndef ULNA_CONFIG_KEYS_H
#define ULNA_CONFIG_KEYS_H

#include "config/settings.h"

typedef enum {
    ULNA_KEY_TEXT,     /* const char * */
    ULNA_KEY_PATH,     /* const char * */
    ULNA_KEY_LIST,     /* ulna_list */
    ULNA_KEY_PATHS,    /* ulna_list */
    ULNA_KEY_PAIRS,    /* ulna_list, from A=B, C=D */
    ULNA_KEY_SWITCH,   /* ulna_switch */
    ULNA_KEY_WORD,     /* an enum, whose values index `words` */
    ULNA_KEY_COUNT,    /* size_t, from `min` to `max` */
    ULNA_KEY_SIZE,     /* size_t, of bytes */
    ULNA_KEY_DURATION, /* uint64_t, of nanoseconds */
    ULNA_KEY_FRACTION, /* float, above 0 and at most 1 */
    ULNA_KEY_TRIPLE,   /* ulna_triple, all above 0 if `min` is, and from 0 to `max` if that is set */
} ulna_key_kind;

typedef struct {
    const char *name;
    ulna_key_kind kind;
    size_t offset;
    const char *initial; /* the default, as it would be typed; NULL for zero */
    size_t min, max;
    const char *const *words; /* ends with NULL */
} ulna_key;

enum { ULNA_MAX_KEYS = 64 };

/* Of ulna_settings and of ulna_model_settings. Each ends with a NULL name. */
extern const ulna_key ulna_server_keys[], ulna_model_keys[];

/* In any letter case, and with - or a space for _. NULL when there is none. */
const ulna_key *ulna_key_find(const ulna_key *keys, const char *name);

/* Whether it is api_key or api_key_file. */
bool ulna_key_gives_api_key(const ulna_key *key);

/* Stores `text` in the key's field of `section`; an empty text changes nothing. Relative paths get `folder`,
 * which is empty or ends with a slash, put before them. The message names the key. */
ulna_status ulna_key_store(const ulna_key *key, const char *text, const char *folder, void *section,
                           ulna_region *region, ulna_error *err);

#endif
