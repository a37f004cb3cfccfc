#include "server/message/message.h"

#include "engine/base/text.h"
#include "engine/session/options.h"

static const ulna_option routing_options[] = {
    {"model", ULNA_OPTION_TEXT, offsetof(ulna_routing, model)},
    {"version", ULNA_OPTION_TEXT, offsetof(ulna_routing, version)},
    {"priority", ULNA_OPTION_COUNT, offsetof(ulna_routing, priority)},
    {"timeout", ULNA_OPTION_COUNT, offsetof(ulna_routing, timeout_us)},
    {"sequence_id", ULNA_OPTION_TEXT, offsetof(ulna_routing, sequence_id)},
    {"sequence_start", ULNA_OPTION_SWITCH, offsetof(ulna_routing, sequence_start)},
    {"sequence_end", ULNA_OPTION_SWITCH, offsetof(ulna_routing, sequence_end)},
    {0},
};

static const ulna_option answer_options[] = {
    {"id", ULNA_OPTION_TEXT, offsetof(ulna_message, id)},
    {"format", ULNA_OPTION_TEXT, offsetof(ulna_message, format)},
    {"binary_data_output", ULNA_OPTION_SWITCH, offsetof(ulna_message, binary)},
    {0},
};

bool ulna_is_message_option(const char *key)
{
    return ulna_option_find(ulna_request_options, key) || ulna_option_find(routing_options, key) ||
           ulna_option_find(answer_options, key);
}

ulna_status ulna_message_set(ulna_message *message, const char *key, const char *value, ulna_error *err)
{
    const ulna_option *tables[] = {ulna_request_options, routing_options, answer_options};
    void *owners[] = {message->request, message->routing, message};
    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++) {
        const ulna_option *option = ulna_option_find(tables[i], key);
        if (option)
            return ulna_option_store(option, value, owners[i], &message->request->region, err);
    }
    return ULNA_OK;
}

static const char *unless_empty(const char *text)
{
    return text && *text ? text : NULL;
}

ulna_status ulna_message_finish(ulna_message *message, ulna_error *err)
{
    ulna_request *request = message->request;
    ulna_routing *routing = message->routing;
    routing->model = unless_empty(routing->model);
    routing->version = unless_empty(routing->version);
    routing->sequence_id = routing->sequence_id && strcmp(routing->sequence_id, "0") != 0
                               ? unless_empty(routing->sequence_id)
                               : NULL;
    if (message->format && ulna_is_word(message->format, "png"))
        request->needs = ULNA_MASK;
    else if (message->format && !ulna_is_word(message->format, "json"))
        return ulna_fail(err, ULNA_INVALID, "format is '%.40s', expected json or png", message->format);
    request->max_tensor_bytes = message->limits.body;
    return ulna_account_take(message->account,
                             ulna_region_bytes(&request->region) + request->value_count * sizeof(ulna_value),
                             "the request", err);
}
