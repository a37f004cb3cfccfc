/* Closing a socket with unread bytes resets it, and a client that is still sending a refused body then never
 * sees the refusal. A lingering socket reads and drops the rest first. The loop's thread only. */
#ifndef ULNA_HTTP_TRANSPORT_LINGER_H
#define ULNA_HTTP_TRANSPORT_LINGER_H

#include <uv.h>

enum { ULNA_MAX_LINGERING = 256 };

/* Keeps a duplicate of `fd` until the client closes or some seconds pass, unless too many linger already. */
void ulna_linger(uv_loop_t *loop, int fd);

#endif
