/* libmicrohttpd's life on the loop. */
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "server/base/log.h"
#include "server/http/transport/acceptor.h"
#include "server/http/transport/exchange.h"
#include "server/http/transport/linger.h"

enum {
    /* Lets a newcomer in before the connection that gives way to it has gone. */
    SPARE_CONNECTIONS = 32,
    CROWD_BYTES = 8 << 20,
    OTHER_FILES = 64 + SPARE_CONNECTIONS + ULNA_MAX_LINGERING,
};

/* A few small blocks can keep the allocator from giving back what a crowd of requests took. */
static void tidy_after_crowd(ulna_http *http)
{
    const size_t held = http->budget->used + http->connections * ULNA_CONNECTION_MEMORY;
    if (held > CROWD_BYTES) {
        http->was_crowded = true;
    } else if (http->was_crowded && held < CROWD_BYTES / 4) {
        http->was_crowded = false;
        malloc_trim(0);
    }
}

static bool has_room(const ulna_http *http)
{
    return http->connections < http->max_connections + SPARE_CONNECTIONS;
}

static bool on_newcomer(void *context, int fd, const struct sockaddr *peer, socklen_t peer_size)
{
    ulna_http *http = context;
    MHD_add_connection(http->daemon, fd, peer, peer_size);
    return has_room(http);
}

static void pump(ulna_http *http)
{
    MHD_UNSIGNED_LONG_LONG timeout;
    uv_idle_stop(&http->again);
    MHD_run(http->daemon);
    /* Deadlines are ours, so the only timeout that it can ask for is 0. */
    if (MHD_get_timeout(http->daemon, &timeout) == MHD_YES)
        ulna_http_wake(http);
    if (http->acceptor && has_room(http))
        ulna_acceptor_resume(http->acceptor);
    tidy_after_crowd(http);
    if (http->is_draining && !http->connections)
        uv_stop(http->loop);
}

static void on_events(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    pump(poll->data);
}

static void on_again(uv_idle_t *idle)
{
    pump(idle->data);
}

/* As many of those wanted as the limit on open files can be raised to allow. */
static size_t connections_within_file_limit(size_t wanted)
{
    struct rlimit files;
    const rlim_t needed = wanted + OTHER_FILES;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur >= needed)
        return wanted;
    const struct rlimit raised = {ULNA_MIN(needed, files.rlim_max), files.rlim_max};
    const rlim_t limit = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : files.rlim_cur;
    const size_t possible = (size_t)(limit > 2 * OTHER_FILES ? limit - OTHER_FILES : limit / 2);
    if (possible < wanted)
        ulna_log(ULNA_LOG_WARNING, "the limit on open files allows %zu connections, not %zu", possible,
                 wanted);
    return ULNA_MIN(possible, wanted);
}

static struct MHD_Daemon *start_daemon(ulna_http *http)
{
    /* clang-format off */
    return MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL,
                            ulna_exchange_advance, NULL,
                            MHD_OPTION_CONNECTION_LIMIT, UINT_MAX,
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)ULNA_CONNECTION_MEMORY,
                            MHD_OPTION_NOTIFY_CONNECTION, ulna_connection_notify, http,
                            MHD_OPTION_URI_LOG_CALLBACK, ulna_exchange_open, NULL,
                            MHD_OPTION_NOTIFY_COMPLETED, ulna_exchange_close, NULL,
                            MHD_OPTION_END);
    /* clang-format on */
}

ulna_status ulna_http_start(uv_loop_t *loop, int listener, const ulna_settings *settings, ulna_budget *budget,
                            const ulna_http_handler *handler, ulna_http **out, ulna_error *err)
{
    ulna_http *http = ulna_malloc(sizeof *http);
    if (!http) {
        close(listener);
        return ulna_no_memory(err);
    }
    *http = (ulna_http){loop,
                        settings,
                        budget,
                        *handler,
                        .poll.data = http,
                        .again.data = http,
                        .on_again = on_again,
                        .max_connections = connections_within_file_limit(settings->max_connections)};
    TAILQ_INIT(&http->waiting);
    http->daemon = start_daemon(http);
    if (!http->daemon ||
        uv_poll_init(loop, &http->poll,
                     MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd) != 0) {
        ulna_error_set(err, "cannot start the HTTP server: %s", strerror(errno));
        if (http->daemon)
            MHD_stop_daemon(http->daemon);
        close(listener);
        ulna_free(http);
        return ULNA_SYSTEM;
    }
    uv_idle_init(loop, &http->again);
    uv_poll_start(&http->poll, UV_READABLE, on_events);
    ulna_http_wake(http);
    *out = http;
    return ulna_acceptor_start(loop, listener, http->max_connections + OTHER_FILES, on_newcomer, http,
                               &http->acceptor, err);
}

void ulna_http_drain(ulna_http *http)
{
    if (http->is_draining)
        return;
    http->is_draining = true;
    /* Closing the listener resets the clients in its backlog, to whom the connection already looks accepted.
     */
    if (http->acceptor) /* it may have failed to start */
        ulna_acceptor_take(http->acceptor, http->max_connections);
    ulna_acceptor_stop(http->acceptor);
    http->acceptor = NULL;
    ulna_connection *connection = TAILQ_FIRST(&http->waiting);
    for (size_t left = http->connections; connection && left; left--) {
        ulna_connection *next = TAILQ_NEXT(connection, link);
        if (connection->phase == ULNA_CONNECTION_IDLE)
            ulna_connection_enter(connection, ULNA_CONNECTION_IDLE);
        connection = next;
    }
    ulna_http_wake(http);
}

static void on_closed(uv_handle_t *handle)
{
    ulna_free(handle->data);
}

static void on_poll_closed(uv_handle_t *handle)
{
    ulna_http *http = handle->data;
    uv_close((uv_handle_t *)&http->again, on_closed);
}

void ulna_http_stop(ulna_http *http)
{
    if (!http)
        return;
    ulna_acceptor_stop(http->acceptor);
    uv_close((uv_handle_t *)&http->poll, on_poll_closed);
    MHD_stop_daemon(http->daemon);
    uv_idle_stop(&http->again);
}

size_t ulna_http_connections(const ulna_http *http)
{
    return http->connections;
}
