/* Carries finished work from other threads back to the loop. */
#ifndef ULNA_BASE_MAILBOX_H
#define ULNA_BASE_MAILBOX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <uv.h>

#include "engine/graph/error.h"

/* The first member of what is sent. `deliver` runs on the loop, and may free it. */
typedef struct ulna_letter {
    void (*deliver)(struct ulna_letter *letter);
    struct ulna_letter *next;
} ulna_letter;

typedef struct {
    uv_async_t bell;
    _Atomic(ulna_letter *) latest;
} ulna_mailbox;

/* The owner closes `bell` once no thread can post. */
ulna_status ulna_mailbox_open(ulna_mailbox *mailbox, uv_loop_t *loop, ulna_error *err);

/* Any thread. The letter is no longer the sender's. */
void ulna_mailbox_post(ulna_mailbox *mailbox, ulna_letter *letter);

static inline bool ulna_mailbox_has_letters(const ulna_mailbox *mailbox)
{
    return mailbox->latest != NULL;
}

/* Delivers what has come, in order. The loop does so by itself while it runs. */
void ulna_mailbox_empty(ulna_mailbox *mailbox);

#endif
