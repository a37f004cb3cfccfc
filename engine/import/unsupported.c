/* The message for a model with operators that Ulna lacks. */
#include <stdio.h>
#include <string.h>

#include "engine/import/import.h"
#include "engine/layers/control.h"

enum { MAX_LISTED = 64, LONG_REASON = 48 };

typedef struct {
    const char *notes[MAX_LISTED];
    size_t count;
    char text[800]; /* leaves room in a message for the file's name */
    bool is_cut_short;
} missing_list;

static void add_note(missing_list *list, const char *note)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->notes[i], note) == 0)
            return;
    /* Long advice that several operators share is given once. */
    const char *reason = strstr(note, " (");
    const bool is_given = reason && strlen(reason) > LONG_REASON && strstr(list->text, reason);
    const size_t length = is_given ? (size_t)(reason - note) : strlen(note);
    const size_t used = strlen(list->text), room = sizeof list->text - used;
    if (list->count == MAX_LISTED || (list->count && length + sizeof ", " > room)) {
        list->is_cut_short = true;
        return;
    }
    snprintf(list->text + used, room, "%s%.*s", list->count ? ", " : "", (int)length, note);
    list->notes[list->count++] = note;
}

static void collect(const ulna_graph *graph, missing_list *list)
{
    for (const ulna_layer *layer = graph->first; layer; layer = layer->next) {
        if (layer->op == &ulna_op_unsupported)
            add_note(list, layer->note ? layer->note : layer->name);
        for (size_t i = 0; i < ULNA_MAX_SUBGRAPHS; i++)
            if (layer->subgraphs[i])
                collect(layer->subgraphs[i], list);
    }
}

ulna_status ulna_refuse_unsupported(const ulna_graph *graph, ulna_error *err)
{
    missing_list list = {0};
    collect(graph, &list);
    if (list.count == 0)
        return ULNA_OK;
    return ulna_fail(err, ULNA_UNSUPPORTED, "unsupported operator%s: %s%s", list.count > 1 ? "s" : "",
                     list.text, list.is_cut_short ? ", and more, which `ulna inspect` shows" : "");
}
