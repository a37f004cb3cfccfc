#include "server/http/transport/linger.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "engine/base/memory.h"

enum { LINGER_MS = 5000, READS_PER_TURN = 16 };

typedef struct {
    uv_poll_t poll;
    uv_timer_t timer;
    int fd, open_handles;
} lingering;

static size_t count; /* these sockets may outlive their server */

static void on_closed(uv_handle_t *handle)
{
    lingering *socket = handle->data;
    if (--socket->open_handles)
        return;
    count--;
    close(socket->fd);
    ulna_free(socket);
}

static void on_time_up(uv_timer_t *timer)
{
    lingering *socket = timer->data;
    uv_close((uv_handle_t *)&socket->poll, on_closed);
    uv_close((uv_handle_t *)&socket->timer, on_closed);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    lingering *socket = poll->data;
    char dropped[1 << 16];
    ssize_t size = 1;
    (void)events;
    for (int i = 0; i < READS_PER_TURN && size > 0; i++)
        size = read(socket->fd, dropped, sizeof dropped);
    if (status < 0 || size == 0 || (size < 0 && errno != EAGAIN))
        on_time_up(&socket->timer);
}

void ulna_linger(uv_loop_t *loop, int fd)
{
    lingering *socket = count < ULNA_MAX_LINGERING ? ulna_malloc(sizeof *socket) : NULL;
    if (!socket)
        return;
    *socket = (lingering){
        .poll.data = socket, .timer.data = socket, .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0), .open_handles = 2};
    if (socket->fd < 0 || uv_poll_init(loop, &socket->poll, socket->fd) != 0) {
        if (socket->fd >= 0)
            close(socket->fd);
        ulna_free(socket);
        return;
    }
    count++;
    uv_timer_init(loop, &socket->timer);
    uv_timer_start(&socket->timer, on_time_up, LINGER_MS, 0);
    uv_poll_start(&socket->poll, UV_READABLE, on_readable);
}
