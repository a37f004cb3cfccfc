#include "server/base/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "engine/graph/util.h"
#include "server/codec/json_writer.h"
#include "server/codec/text.h"

enum { EVENTS_PER_PERIOD = 20, PERIOD_S = 10 };

static ulna_log_level least_level = ULNA_LOG_INFO;
static ulna_log_format line_format;
static bool is_journal;

/* The variable is inherited, so it counts only while standard error is still the stream that it names. */
static bool writes_to_journal(void)
{
    const char *named = getenv("JOURNAL_STREAM");
    struct stat stream;
    char own[48];
    if (!named || fstat(STDERR_FILENO, &stream) != 0)
        return false;
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);
    return strcmp(named, own) == 0;
}

void ulna_log_configure(ulna_log_level level, ulna_log_format format)
{
    least_level = level;
    line_format = format;
    is_journal = writes_to_journal();
}

static void write_line(ulna_log_level level, const char *message)
{
    static const char *const levels[] = {"debug", "info", "warning", "error"};
    static const char *const priorities[] = {SD_DEBUG, SD_INFO, SD_WARNING, SD_ERR};
    const char *priority = is_journal ? priorities[level] : "";
    struct timespec now;
    struct tm parts;
    char time[40];
    clock_gettime(CLOCK_REALTIME, &now);
    const size_t length = strftime(time, sizeof time, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    snprintf(time + length, sizeof time - length, ".%03dZ", (int)(now.tv_nsec / 1000000));
    if (line_format == ULNA_LOG_TEXT) {
        /* The journal keeps the time itself. */
        fprintf(stderr, "%s%s%s: %s\n", is_journal ? priority : time, is_journal ? "" : " ", levels[level],
                message);
        return;
    }
    ulna_buffer line = {0};
    ulna_buffer_print(&line, "%s{\"time\":\"%s\",\"level\":\"%s\",\"message\":", priority, time,
                      levels[level]);
    ulna_json_string(&line, message);
    ulna_buffer_text(&line, "}\n");
    if (!line.failed)
        fwrite(line.bytes, 1, line.size, stderr);
    free(line.bytes);
}

void ulna_log(ulna_log_level level, const char *format, ...)
{
    if (level < least_level)
        return;
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    ulna_text_tame(message);
    write_line(level, message);
}

bool ulna_log_admits(ulna_log_throttle *throttle)
{
    const uint64_t now = ulna_now_ns();
    if (now - throttle->since_ns > PERIOD_S * UINT64_C(1000000000)) {
        if (throttle->count > EVENTS_PER_PERIOD)
            ulna_log(ULNA_LOG_WARNING, "%" PRIu64 " more refusals were not logged",
                     throttle->count - EVENTS_PER_PERIOD);
        *throttle = (ulna_log_throttle){now};
    }
    return least_level == ULNA_LOG_DEBUG || ++throttle->count <= EVENTS_PER_PERIOD;
}
