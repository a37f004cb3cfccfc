#include "server/http/transport/acceptor.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "server/base/log.h"

enum { PER_TURN = 10, PAUSE_MS = 100 };

struct ulna_acceptor {
    int fd, open_handles;
    ulna_newcomer_handler *handler;
    void *context;
    uv_poll_t poll;
    uv_timer_t pause; /* active while the system has nothing to accept with */
    bool is_full, has_warned;
};

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    ulna_acceptor_take(poll->data, PER_TURN);
}

static void watch(ulna_acceptor *acceptor)
{
    if (acceptor->is_full || uv_is_active((uv_handle_t *)&acceptor->pause))
        uv_poll_stop(&acceptor->poll);
    else
        uv_poll_start(&acceptor->poll, UV_READABLE, on_readable);
}

static void on_pause_over(uv_timer_t *timer)
{
    watch(timer->data);
}

static void pause_for(ulna_acceptor *acceptor, int cause)
{
    if (!acceptor->has_warned)
        ulna_log(ULNA_LOG_ERROR, "cannot accept connections: %s; they wait", strerror(cause));
    acceptor->has_warned = true;
    uv_timer_start(&acceptor->pause, on_pause_over, PAUSE_MS, 0);
    watch(acceptor);
}

void ulna_acceptor_take(ulna_acceptor *acceptor, size_t most)
{
    for (; most && !acceptor->is_full; most--) {
        struct sockaddr_storage peer;
        socklen_t size = sizeof peer;
        const int fd = accept4(acceptor->fd, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno == EAGAIN)
                acceptor->has_warned = false;
            else if (errno != ECONNABORTED)
                pause_for(acceptor, errno);
            return;
        }
        acceptor->is_full = !acceptor->handler(acceptor->context, fd, (struct sockaddr *)&peer, size);
        if (acceptor->is_full)
            watch(acceptor);
    }
}

void ulna_acceptor_resume(ulna_acceptor *acceptor)
{
    if (!acceptor->is_full)
        return;
    acceptor->is_full = false;
    watch(acceptor);
}

/* libuv has a table by descriptor, and aborts when that cannot grow. With the listener last, it never must.
 */
static int move_last(int fd, size_t files)
{
    struct rlimit limit;
    const int moved = getrlimit(RLIMIT_NOFILE, &limit) == 0
                          ? fcntl(fd, F_DUPFD_CLOEXEC, (int)ULNA_MIN(files, limit.rlim_cur) - 1)
                          : -1;
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}

ulna_status ulna_acceptor_start(uv_loop_t *loop, int listener, size_t files, ulna_newcomer_handler *handler,
                                void *context, ulna_acceptor **out, ulna_error *err)
{
    ulna_acceptor *acceptor = ulna_malloc(sizeof *acceptor);
    listener = move_last(listener, files);
    if (acceptor)
        *acceptor =
            (ulna_acceptor){listener, 2, handler, context, .poll.data = acceptor, .pause.data = acceptor};
    const int code = acceptor ? uv_poll_init(loop, &acceptor->poll, listener) : UV_ENOMEM;
    if (code) {
        close(listener);
        ulna_free(acceptor);
        return ulna_fail(err, ULNA_SYSTEM, "cannot wait for connections: %s", strerror(-code));
    }
    uv_timer_init(loop, &acceptor->pause);
    watch(acceptor);
    *out = acceptor;
    return ULNA_OK;
}

static void on_closed(uv_handle_t *handle)
{
    ulna_acceptor *acceptor = handle->data;
    if (!--acceptor->open_handles)
        ulna_free(acceptor);
}

void ulna_acceptor_stop(ulna_acceptor *acceptor)
{
    if (!acceptor)
        return;
    uv_close((uv_handle_t *)&acceptor->poll, on_closed);
    uv_close((uv_handle_t *)&acceptor->pause, on_closed);
    close(acceptor->fd);
}
