#include "server/http/connection.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "engine/graph/util.h"
#include "server/http/linger.h"

enum {
    /* Most replies come sooner, and so cost no system calls to watch for a client that leaves. */
    UNWATCHED_MS = 20,
    /* A request may already be on its way to an idle connection. */
    DRAIN_GRACE_MS = 250,
};

static bool is_waiting(const ulna_connection *connection)
{
    return connection->phase != ULNA_CONNECTION_WORKING && connection->phase != ULNA_CONNECTION_CUT;
}

static uint64_t milliseconds(uint64_t ns)
{
    return ns / 1000000;
}

static void on_client_overdue(uv_timer_t *timer)
{
    ulna_connection_enter(timer->data, ULNA_CONNECTION_CUT);
}

static void on_reply_overdue(uv_timer_t *timer)
{
    const ulna_connection *connection = timer->data;
    ulna_error err;
    ulna_error_set(&err, "no answer within the answer_timeout of %g s",
                   (double)connection->http->settings->answer_timeout_ns / 1e9);
    connection->http->handler.abort(connection->exchange.call, ULNA_HTTP_TOO_LATE, err.message);
}

static void on_hangup(uv_poll_t *poll, int status, int events)
{
    const ulna_connection *connection = poll->data;
    (void)status, (void)events;
    connection->http->handler.abort(connection->exchange.call, ULNA_HTTP_CLIENT_LEFT,
                                    "the client closed its side of the connection before the answer");
}

/* libmicrohttpd does not watch a suspended connection. */
static void on_reply_slow(uv_timer_t *timer)
{
    ulna_connection *connection = timer->data;
    if (!connection->has_hangup && uv_poll_init(timer->loop, &connection->hangup, connection->fd) == 0) {
        connection->has_hangup = true;
        connection->open_handles++;
    }
    if (connection->has_hangup)
        uv_poll_start(&connection->hangup, UV_DISCONNECT, on_hangup);
    const uint64_t limit = milliseconds(connection->http->settings->answer_timeout_ns);
    uv_timer_start(timer, on_reply_overdue, ULNA_MAX(limit, UNWATCHED_MS + 1) - UNWATCHED_MS, 0);
}

void ulna_connection_enter(ulna_connection *connection, ulna_connection_phase phase)
{
    ulna_http *http = connection->http;
    if (connection->phase == ULNA_CONNECTION_CUT)
        return;
    if (is_waiting(connection))
        TAILQ_REMOVE(&http->waiting, connection, link);
    else if (connection->has_hangup)
        uv_poll_stop(&connection->hangup);
    connection->phase = phase;
    if (is_waiting(connection))
        TAILQ_INSERT_TAIL(&http->waiting, connection, link);

    if (phase == ULNA_CONNECTION_CUT) {
        http->cut++;
        uv_timer_stop(&connection->timer);
        shutdown(connection->fd, SHUT_RDWR);
    } else if (phase == ULNA_CONNECTION_WORKING) {
        uv_timer_start(&connection->timer, on_reply_slow, UNWATCHED_MS, 0);
    } else {
        const uint64_t idle =
            http->is_draining ? DRAIN_GRACE_MS : milliseconds(http->settings->idle_timeout_ns);
        const uint64_t busy = milliseconds(http->settings->receive_timeout_ns);
        uv_timer_start(&connection->timer, on_client_overdue, phase == ULNA_CONNECTION_IDLE ? idle : busy, 0);
    }
}

/* At the limit the connection that has kept us waiting longest gives way, so idlers cannot lock others out.
 */
static ulna_connection *open_connection(ulna_http *http, struct MHD_Connection *handle)
{
    const int fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    ulna_connection *connection = malloc(sizeof *connection);
    if (!connection) {
        shutdown(fd, SHUT_RDWR);
        return NULL;
    }
    if (http->connections - http->cut >= http->max_connections && !TAILQ_EMPTY(&http->waiting))
        ulna_connection_enter(TAILQ_FIRST(&http->waiting), ULNA_CONNECTION_CUT);
    *connection = (ulna_connection){
        http, handle, fd, .timer.data = connection, .hangup.data = connection, .open_handles = 1};
    http->connections++;
    TAILQ_INSERT_TAIL(&http->waiting, connection, link);
    uv_timer_init(http->loop, &connection->timer);
    uv_timer_start(&connection->timer, on_client_overdue, milliseconds(http->settings->receive_timeout_ns),
                   0);
    return connection;
}

static void on_handle_closed(uv_handle_t *handle)
{
    ulna_connection *connection = handle->data;
    if (!--connection->open_handles)
        free(connection);
}

static void close_connection(ulna_connection *connection)
{
    ulna_http *http = connection->http;
    if (connection->phase == ULNA_CONNECTION_CUT)
        http->cut--;
    else if (connection->has_unread_body)
        ulna_linger(http->loop, connection->fd);
    if (is_waiting(connection))
        TAILQ_REMOVE(&http->waiting, connection, link);
    http->connections--;
    if (connection->has_hangup)
        uv_close((uv_handle_t *)&connection->hangup, on_handle_closed);
    uv_close((uv_handle_t *)&connection->timer, on_handle_closed);
    ulna_http_wake(http); /* or clients in the backlog would stay there */
}

void ulna_connection_notify(void *server, struct MHD_Connection *handle, void **context,
                            enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *context = open_connection(server, handle);
    else if (*context)
        close_connection(*context);
}
