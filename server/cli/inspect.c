/* `ulna inspect`: a model as it would be run, even one that cannot be. */
#include <stdio.h>

#include "engine/graph/memory.h"
#include "server/cli/outline.h"
#include "server/cli/session.h"

static const ulna_flag flags[] = {
    {"json", NULL, "print it as JSON"},
    {"dot", NULL, "print it for Graphviz"},
    ULNA_MODEL_FLAGS,
    {0},
};

static ulna_status show(const ulna_session *session, ulna_graph *graph, const ulna_metadata *metadata,
                        ulna_error *err)
{
    ULNA_TRY(ulna_specialize_for_display(graph, &session->source.options, err));
    const ulna_outline model = {session->source.name, graph, metadata, &session->source.options.backends};
    ulna_buffer out = {0};
    if (ulna_argument(session->arguments, "json"))
        ulna_outline_json(&out, &model);
    else if (ulna_argument(session->arguments, "dot"))
        ulna_outline_dot(&out, &model);
    else
        ulna_outline_text(&out, &model);
    if (!out.failed)
        fwrite(out.bytes, 1, out.size, stdout);
    ulna_free(out.bytes);
    return ulna_buffer_status(&out, err);
}

static ulna_exit work(ulna_session *session, ulna_error *err)
{
    if (ulna_argument(session->arguments, "json") && ulna_argument(session->arguments, "dot")) {
        ulna_error_set(err, "both --json and --dot came, expected one of them");
        return ULNA_EXIT_USAGE;
    }
    ulna_graph *graph = NULL;
    ulna_metadata metadata;
    ulna_status status = ulna_served_import(&session->source, &graph, &metadata, err);
    if (status == ULNA_OK)
        status = show(session, graph, &metadata, err);
    ulna_graph_release(graph);
    if (status != ULNA_OK)
        ulna_error_prefix(err, "%s", session->source.path);
    return ulna_exit_of(status);
}

static ulna_exit run(const ulna_arguments *arguments, ulna_error *err)
{
    return ulna_with_session(arguments, work, err);
}

const ulna_command ulna_inspect_command = {
    "inspect", "MODEL", "Show a model's tensors and layers, and the backend that each layer gets.", 1, 1,
    flags,     run};
