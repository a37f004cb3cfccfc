/* Takes connections from a listening socket, on the loop. libmicrohttpd could, but out of file descriptors it
 * spins, or if it has connections accepts no more until one of them closes. */
#ifndef ULNA_HTTP_TRANSPORT_ACCEPTOR_H
#define ULNA_HTTP_TRANSPORT_ACCEPTOR_H

#include <stdbool.h>
#include <uv.h>

#include "engine/base/error.h"

typedef struct ulna_acceptor ulna_acceptor;

/* Takes over the socket. Returns whether there is room for another. */
typedef bool ulna_newcomer_handler(void *context, int fd, const struct sockaddr *peer, socklen_t peer_size);

/* Takes over `listener`, also on failure. `files` is the most that the process will have open. */
ulna_status ulna_acceptor_start(uv_loop_t *loop, int listener, size_t files, ulna_newcomer_handler *handler,
                                void *context, ulna_acceptor **out, ulna_error *err);

/* Says that there is room, which there may have been all along. */
void ulna_acceptor_resume(ulna_acceptor *acceptor);

/* Takes up to so many of those that wait, if there is room. */
void ulna_acceptor_take(ulna_acceptor *acceptor, size_t most);

/* Closes the listener, and frees the acceptor in the loop's next turn. Accepts NULL. */
void ulna_acceptor_stop(ulna_acceptor *acceptor);

#endif
