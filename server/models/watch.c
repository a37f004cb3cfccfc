#include "server/models/watch.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

struct ulna_watched {
    int descriptor;
    const char *prefix;
    struct ulna_watched *next;
};

void ulna_watch_open(ulna_watch *watch)
{
    *watch = (ulna_watch){inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    watch->fault = watch->fd < 0 ? errno : 0;
}

void ulna_watch_close(ulna_watch *watch)
{
    if (watch->fd >= 0)
        close(watch->fd);
    ulna_region_free(&watch->region);
    *watch = ULNA_NO_WATCH;
}

void ulna_watch_add(ulna_watch *watch, const char *path, const char *prefix)
{
    if (watch->fd < 0)
        return;
    const int descriptor = inotify_add_watch(watch->fd, path,
                                             IN_CREATE | IN_DELETE | IN_MODIFY | IN_ATTRIB | IN_MOVE |
                                                 IN_DELETE_SELF | IN_MOVE_SELF);
    if (descriptor < 0) {
        if (errno == ENOSPC || errno == ENOMEM)
            watch->fault = errno;
        return;
    }
    struct ulna_watched *added = ulna_region_new(&watch->region, struct ulna_watched, 1);
    const char *copy = ulna_region_copy(&watch->region, prefix, strlen(prefix));
    if (!added || !copy) {
        watch->fault = ENOMEM;
        return;
    }
    *added = (struct ulna_watched){descriptor, copy, watch->watched};
    watch->watched = added;
}

/* Hidden files do not, but for the link through which Kubernetes swaps a volume's contents. */
static bool matters(const ulna_watch *watch, const struct inotify_event *event)
{
    if (!event->len || strcmp(event->name, "..data") == 0)
        return true;
    for (const struct ulna_watched *at = watch->watched; at; at = at->next)
        if (at->descriptor == event->wd &&
            (*at->prefix ? strncmp(event->name, at->prefix, strlen(at->prefix)) == 0 : event->name[0] != '.'))
            return true;
    return false;
}

bool ulna_watch_has_change(ulna_watch *watch)
{
    _Alignas(struct inotify_event) char events[4096];
    bool has_change = false;
    const ssize_t size = watch->fd < 0 ? 0 : read(watch->fd, events, sizeof events);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(events + at);
        has_change |= matters(watch, event);
        at += (ssize_t)(sizeof *event + event->len);
    }
    return has_change;
}
