#include "server/service/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "engine/session/names.h"

enum {
    GOES_AWAY = IN_DELETE_SELF | IN_MOVE_SELF,
    GAINS_ENTRY = IN_CREATE | IN_MOVED_TO,
    CHANGES = GOES_AWAY | GAINS_ENTRY | IN_DELETE | IN_MOVED_FROM | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB,
    MAX_LINKS = 40, /* as in the kernel */
};

struct ulna_watched {
    int descriptor;
    const char *path;
    const char *prefix; /* NULL when no entry matters */
    struct ulna_watched *next;
};

/* A watched file, or an entry of a watched folder, that is being written. */
struct ulna_written {
    int descriptor;
    struct ulna_written *next;
    char name[];
};

bool ulna_is_remote(const char *path)
{
    /* NFS, three of SMB, 9P, FUSE (sshfs, virtiofs, object stores), Ceph, two of AFS, VirtualBox, Lustre,
     * GFS2 and OCFS2, by their numbers in statfs(2). */
    static const uint32_t kinds[] = {0x6969,     0x517b,     0xff534d42, 0xfe534d42, 0x01021997,
                                     0x65735546, 0x00c36400, 0x5346414f, 0x6b414653, 0x786f4256,
                                     0x0bd00bd0, 0x01161970, 0x7461636f};
    struct statfs facts;
    if (statfs(path, &facts) != 0)
        return false;
    for (size_t i = 0; i < ULNA_COUNT(kinds); i++)
        if ((uint32_t)facts.f_type == kinds[i])
            return true;
    return false;
}

static const struct ulna_watched *find(const ulna_watch *watch, int descriptor)
{
    const struct ulna_watched *at = watch->watched;
    while (at && at->descriptor != descriptor)
        at = at->next;
    return at;
}

/* A descriptor of -1 stands for all, and so does a NULL name. */
static void forget_writes(ulna_watch *watch, int descriptor, const char *name)
{
    for (struct ulna_written **link = &watch->written; *link;) {
        struct ulna_written *at = *link;
        if ((descriptor < 0 || at->descriptor == descriptor) && (!name || strcmp(at->name, name) == 0)) {
            *link = at->next;
            ulna_free(at);
        } else {
            link = &at->next;
        }
    }
}

void ulna_watch_begin(ulna_watch *watch)
{
    if (watch->fd < 0)
        watch->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    watch->fault = watch->fd < 0 ? errno : 0;
    watch->is_blind = false;
    if (watch->mounts < 0)
        watch->mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    watch->former = watch->watched;
    watch->former_region = watch->region;
    watch->watched = NULL;
    watch->region = (ulna_region){0};
}

void ulna_watch_end(ulna_watch *watch)
{
    for (const struct ulna_watched *at = watch->former; at; at = at->next)
        if (!find(watch, at->descriptor))
            inotify_rm_watch(watch->fd, at->descriptor);
    watch->former = NULL;
    ulna_region_free(&watch->former_region);
    watch->is_blind |= watch->fault != 0;
}

void ulna_watch_close(ulna_watch *watch)
{
    if (watch->fd >= 0)
        close(watch->fd);
    if (watch->mounts >= 0)
        close(watch->mounts);
    forget_writes(watch, -1, NULL);
    ulna_region_free(&watch->region);
    *watch = ULNA_NO_WATCH;
}

static void add(ulna_watch *watch, const char *path, uint32_t events, const char *prefix)
{
    const int descriptor = inotify_add_watch(watch->fd, path, events | IN_MASK_ADD | IN_EXCL_UNLINK);
    if (descriptor < 0) {
        if (errno == ENOSPC || errno == ENOMEM)
            watch->fault = errno;
        watch->is_blind |= errno == EACCES && prefix;
        return;
    }
    if (!prefix && find(watch, descriptor))
        return;
    struct ulna_watched *added = ulna_region_new(&watch->region, struct ulna_watched, 1);
    const char *both = ulna_region_print(&watch->region, "%s%c%s", path, '\0', prefix ? prefix : "");
    if (!added || !both) {
        watch->fault = ENOMEM;
        return;
    }
    *added = (struct ulna_watched){descriptor, both, prefix ? both + strlen(path) + 1 : NULL, watch->watched};
    watch->watched = added;
    watch->is_blind |= prefix && ulna_is_remote(path);
}

/* The folders above are watched for their own going alone: one such as /tmp sees much else. */
static void add_steps(ulna_watch *watch, const char *path, int *links_left)
{
    char step[PATH_MAX], folder[PATH_MAX], target[PATH_MAX];
    for (size_t start = strspn(path, "/"), end; path[start]; start = end + strspn(path + end, "/")) {
        end = start + strcspn(path + start, "/");
        snprintf(step, sizeof step, "%.*s", (int)end, path);
        snprintf(folder, sizeof folder, "%.*s", start ? (int)start : 2, start ? path : "./");
        struct stat facts;
        if (lstat(step, &facts) != 0)
            add(watch, folder, GAINS_ENTRY, end < sizeof step ? step + start : "");
        if (lstat(step, &facts) != 0) /* it may have come just before that watch */
            return;
        const bool is_link = S_ISLNK(facts.st_mode);
        add(watch, step, GOES_AWAY | IN_DONT_FOLLOW | (is_link ? IN_ATTRIB : 0), NULL);
        const ssize_t length = is_link && --*links_left > 0 ? readlink(step, target, sizeof target) : 0;
        if (length > 0 && snprintf(step, sizeof step, "%s%.*s", *target == '/' ? "" : folder, (int)length,
                                   target) < (int)sizeof step)
            add_steps(watch, step, links_left);
    }
}

void ulna_watch_add_route(ulna_watch *watch, const char *path)
{
    if (watch->fd < 0)
        return;
    add_steps(watch, path, &(int){MAX_LINKS});
    add(watch, path, CHANGES, "");
}

void ulna_watch_add(ulna_watch *watch, const char *path, const char *prefix)
{
    struct stat facts;
    if (watch->fd < 0)
        return;
    if (lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode))
        add_steps(watch, path, &(int){MAX_LINKS});
    add(watch, path, CHANGES, prefix);
}

void ulna_watch_add_file(ulna_watch *watch, const char *path)
{
    const char *name = ulna_file_name(path);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    ulna_watch_add_route(watch, path);
    ulna_watch_add(watch, folder, name);
}

/* Hidden files do not, but for the link through which Kubernetes swaps a volume's contents. */
static bool matters(const ulna_watch *watch, const struct inotify_event *event)
{
    for (const struct ulna_watched *at = watch->watched; at; at = at->next) {
        if (at->descriptor != event->wd)
            continue;
        if (!event->len || strcmp(event->name, "..data") == 0)
            return true;
        if (at->prefix &&
            (*at->prefix ? strncmp(event->name, at->prefix, strlen(at->prefix)) == 0 : event->name[0] != '.'))
            return true;
    }
    return event->mask & IN_Q_OVERFLOW;
}

static void note_writes(ulna_watch *watch, const struct inotify_event *event)
{
    const char *name = event->len ? event->name : "";
    if (event->mask & (IN_Q_OVERFLOW | IN_IGNORED))
        forget_writes(watch, event->wd, NULL);
    else if (event->mask & (IN_MODIFY | IN_CLOSE_WRITE | IN_DELETE | IN_MOVE))
        forget_writes(watch, event->wd, name);
    struct ulna_written *added =
        event->mask & IN_MODIFY ? ulna_malloc(sizeof *added + strlen(name) + 1) : NULL;
    if (!added)
        return;
    *added = (struct ulna_written){event->wd, watch->written};
    memcpy(added->name, name, strlen(name) + 1);
    watch->written = added;
}

/* No more than the kernel's queue holds, so that a busy folder cannot keep it here. */
static void take_events(ulna_watch *watch)
{
    _Alignas(struct inotify_event) char events[4096];
    ssize_t size;
    for (int turn = 0; turn < 256 && watch->fd >= 0 && (size = read(watch->fd, events, sizeof events)) > 0;
         turn++) {
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const void *)(events + at);
            watch->has_change |= matters(watch, event);
            note_writes(watch, event);
            at += (ssize_t)(sizeof *event + event->len);
        }
    }
}

bool ulna_watch_has_change(ulna_watch *watch)
{
    take_events(watch);
    const bool has_change = watch->has_change;
    watch->has_change = false;
    return has_change;
}

bool ulna_watch_saw_writer(ulna_watch *watch, const struct stat *file)
{
    take_events(watch);
    for (const struct ulna_written *at = watch->written; at; at = at->next) {
        const struct ulna_watched *place = find(watch, at->descriptor);
        char path[PATH_MAX];
        struct stat facts;
        snprintf(path, sizeof path, "%s%s%s", place ? place->path : "", *at->name ? "/" : "", at->name);
        if (place && stat(path, &facts) == 0 && facts.st_dev == file->st_dev && facts.st_ino == file->st_ino)
            return true;
    }
    return false;
}
