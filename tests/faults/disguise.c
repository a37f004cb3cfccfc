/* Preloaded into the program, this makes its files look as DISGUISE says: "foreign" for another user's, on
 * which it may take no lease, or "nfs" for a network file system, which reports no changes. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

#define HIDDEN(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static bool is_nfs(void)
{
    const char *disguise = getenv("DISGUISE");
    return disguise && strcmp(disguise, "nfs") == 0;
}

int fcntl64(int fd, int cmd, ...)
{
    va_list arguments;
    va_start(arguments, cmd);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (cmd != F_SETLEASE)
        return HIDDEN(fcntl64)(fd, cmd, argument);
    errno = is_nfs() ? EAGAIN : EACCES;
    return -1;
}

int statfs64(const char *file, struct statfs64 *buf)
{
    const int code = HIDDEN(statfs64)(file, buf);
    if (code == 0 && is_nfs())
        buf->f_type = NFS_SUPER_MAGIC;
    return code;
}

int inotify_add_watch(int fd, const char *name, uint32_t mask)
{
    return HIDDEN(inotify_add_watch)(fd, name, is_nfs() ? IN_UNMOUNT : mask);
}
