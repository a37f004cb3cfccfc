#include "server/service/writers.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { HOLES_REST_S = 30 };

/* The kernel grants a read lease only while nobody has the file open for writing. Returns 0 or the errno. */
static int try_lease(int file)
{
    /* A writer that comes meanwhile raises a signal. SIGIO would end the process; this one is ignored. */
    if (fcntl(file, F_SETSIG, SIGURG) != 0 || fcntl(file, F_SETLEASE, F_RDLCK) != 0)
        return errno;
    fcntl(file, F_SETLEASE, F_UNLCK);
    return 0;
}

/* Room that was set aside and never written shows as a hole. So may a run of zeros, hence the time. */
static bool has_fresh_hole(int file, const struct stat *facts)
{
    const off_t hole = lseek(file, 0, SEEK_HOLE);
    return hole >= 0 && hole < facts->st_size && llabs(time(NULL) - facts->st_ctime) < HOLES_REST_S;
}

/* Only a file's owner may take a lease, and on a network file system a refusal means nothing. Otherwise the
 * watch may have seen the writer, unless that came before the watch or is on another machine. */
bool ulna_is_being_written(ulna_watch *watch, const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return false;
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return false;
    const int lease = ulna_is_remote(path) ? ENOTSUP : try_lease(file);
    const bool is_written =
        lease == EAGAIN || (lease && (ulna_watch_saw_writer(watch, &facts) || has_fresh_hole(file, &facts)));
    close(file);
    return is_written;
}
