/* `ulna inspect`: a model as it would be run, even one that cannot be. */
#include "server/cli/invocation.h"
#include "server/cli/outline.h"

static const ulna_flag flags[] = {
    {"json", NULL, "print it as JSON"},
    {"dot", NULL, "print it for Graphviz"},
    ULNA_MODEL_FLAGS,
    {0},
};

/* The task does not depend on the backend, and the reference has nothing to pack or compile. */
static ulna_status load_for_task(ulna_invocation *invocation, ulna_error *err)
{
    ulna_session_source source = invocation->source;
    ULNA_TRY(ulna_backends_open(&(ulna_backend_settings){"reference"}, &source.options.backends, err));
    return ulna_session_load(&source, &invocation->session, err);
}

static ulna_status show(ulna_invocation *invocation, ulna_graph *graph, const ulna_metadata *metadata,
                        ulna_error *err)
{
    ULNA_TRY(ulna_specialize_for_display(graph, &invocation->source.options, err));
    ulna_error refusal;
    if (load_for_task(invocation, &refusal) == ULNA_NO_MEMORY)
        return ulna_no_memory(err);
    const ulna_outline model = {invocation->source.name,
                                graph,
                                metadata,
                                &invocation->source.options.backends,
                                invocation->session ? &invocation->session->task : NULL,
                                refusal.message};
    if (ulna_argument(invocation->arguments, "json")) {
        ulna_json_document document = {0};
        ulna_outline_json(ulna_json_root_object(&document), &model);
        return ulna_write_json(&document, NULL, err);
    }
    ulna_buffer out = {0};
    (ulna_argument(invocation->arguments, "dot") ? ulna_outline_dot : ulna_outline_text)(&out, &model);
    return ulna_write_text(&out, NULL, err);
}

static ulna_exit work(ulna_invocation *invocation, ulna_error *err)
{
    if (ulna_argument(invocation->arguments, "json") && ulna_argument(invocation->arguments, "dot")) {
        ulna_error_set(err, "both --json and --dot came, expected one of them");
        return ULNA_EXIT_USAGE;
    }
    if (ulna_invocation_refuse_chain(invocation, err) != ULNA_OK)
        return ULNA_EXIT_FAILURE;
    ulna_graph *graph = NULL;
    ulna_metadata metadata;
    ulna_status status = ulna_session_import(&invocation->source, &graph, &metadata, err);
    if (status == ULNA_OK)
        status = show(invocation, graph, &metadata, err);
    ulna_graph_release(graph);
    if (status != ULNA_OK)
        ulna_error_prefix(err, "%s", invocation->source.path);
    return ulna_exit_of(status);
}

const ulna_command ulna_inspect_command = {
    "inspect", "MODEL", "Show a model's tensors and layers, and the backend that each layer gets.",
    .flags = flags, .run_on_model = work};
