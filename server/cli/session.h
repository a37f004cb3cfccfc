/* What the commands that take one model have in common: its settings, its backends, its inputs and its
 * runner. */
#ifndef ULNA_CLI_SESSION_H
#define ULNA_CLI_SESSION_H

#include "server/cli/command.h"
#include "server/infer/decode.h"
#include "server/models/find.h"

#define ULNA_INPUT_FLAG                                                                              \
    {                                                                                                \
        "input", "[NAME=]FILE", "a .npy, JSON, JPEG or PNG file, or - for standard input; repeat it" \
    }
#define ULNA_MODEL_FLAGS                                                                             \
    {"outputs", "NAMES", "give these tensors, separated by commas, instead of the model's outputs"}, \
    {                                                                                                \
        "set", "KEY=VALUE", "a setting of the model, such as mean=127.5 or labels=FILE; repeat it"   \
    }
#define ULNA_PROFILE_FLAGS                                        \
    {"profile", "FILE", "write the time of each layer as JSON"},  \
    {                                                             \
        "trace", "FILE", "write the same as a trace for Perfetto" \
    }

typedef struct {
    const ulna_arguments *arguments;
    ulna_settings settings;
    ulna_model_files files;
    struct ulna_model_section section; /* the model's settings, with what the flags change */
    ulna_served_source source;         /* a command may change it before it loads */
    ulna_request *request;             /* holds the --input files */
    ulna_runner *runner;
    ulna_run_options run;
    ulna_served *served;
    ulna_decoded inputs;
    uint64_t load_ns;
    ulna_region region;
} ulna_session;

/* Opens a session, has `work` use it, and closes it. */
typedef ulna_exit ulna_session_work(ulna_session *session, ulna_error *err);
ulna_exit ulna_with_session(const ulna_arguments *arguments, ulna_session_work *work, ulna_error *err);

/* Gives the source these backends instead, and says on standard error which were passed over. */
ulna_exit ulna_session_use_backends(ulna_session *session, const char *list, ulna_error *err);

/* Reads the input files, and loads the model in place of any that the session has. */
ulna_status ulna_session_load(ulna_session *session, ulna_error *err);

static inline ulna_exit ulna_exit_of(ulna_status status)
{
    return status == ULNA_OK ? ULNA_EXIT_OK : ULNA_EXIT_FAILURE;
}

#endif
