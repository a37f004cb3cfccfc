/* Room for bodies within the budget for requests. When it is short, slow clients lose theirs. */
#ifndef ULNA_HTTP_TRANSPORT_ROOM_H
#define ULNA_HTTP_TRANSPORT_ROOM_H

#include "server/http/transport/connection.h"

/* Whether a body of this declared size, or of none, may begin. */
bool ulna_room_admits(ulna_exchange *exchange, size_t size);

/* Charges the budget for the next bytes of the body. False when there is no room. */
bool ulna_room_take(ulna_exchange *exchange, size_t size);

/* Tells that so many bytes in all of the body, or of the reply, have crossed the connection. */
void ulna_room_note_progress(ulna_exchange *exchange, size_t bytes);

/* Frees the body and gives back its room. */
void ulna_room_drop_body(ulna_exchange *exchange);

#endif
