#include "server/base/mailbox.h"

static void on_bell(uv_async_t *bell)
{
    ulna_mailbox_empty(bell->data);
}

ulna_status ulna_mailbox_open(ulna_mailbox *mailbox, uv_loop_t *loop, ulna_error *err)
{
    *mailbox = (ulna_mailbox){.bell.data = mailbox};
    const int code = uv_async_init(loop, &mailbox->bell, on_bell);
    return code ? ulna_fail(err, ULNA_SYSTEM, "cannot start the loop: %s", uv_strerror(code)) : ULNA_OK;
}

void ulna_mailbox_post(ulna_mailbox *mailbox, ulna_letter *letter)
{
    ulna_letter *latest = mailbox->latest;
    do
        letter->next = latest;
    while (!atomic_compare_exchange_weak(&mailbox->latest, &latest, letter));
    uv_async_send(&mailbox->bell);
}

void ulna_mailbox_empty(ulna_mailbox *mailbox)
{
    ulna_letter *oldest = NULL;
    for (ulna_letter *letter = atomic_exchange(&mailbox->latest, NULL), *next; letter; letter = next) {
        next = letter->next;
        letter->next = oldest;
        oldest = letter;
    }
    for (ulna_letter *next; oldest; oldest = next) {
        next = oldest->next;
        oldest->deliver(oldest);
    }
}
