#include "server/cli/command.h"

#include <string.h>

const char *ulna_argument(const ulna_arguments *arguments, const char *name)
{
    for (size_t i = arguments->flag_count; i-- > 0;)
        if (strcmp(arguments->flags[i].flag->name, name) == 0)
            return arguments->flags[i].value;
    return NULL;
}

ulna_exit ulna_read_settings(const ulna_arguments *arguments, ulna_settings *settings, ulna_error *err)
{
    if (ulna_settings_load(settings, ulna_argument(arguments, "config"), err) != ULNA_OK)
        return ULNA_EXIT_FAILURE;
    for (size_t i = 0; i < arguments->flag_count; i++) {
        const ulna_given_flag *given = &arguments->flags[i];
        const ulna_status status = given->flag->is_setting
                                       ? ulna_settings_set(settings, given->flag->name, given->value, err)
                                       : ULNA_OK;
        if (status != ULNA_OK)
            return status == ULNA_NO_MEMORY ? ULNA_EXIT_FAILURE : ULNA_EXIT_USAGE;
    }
    return ULNA_EXIT_OK;
}

ulna_exit ulna_with_settings(const ulna_arguments *arguments, ulna_action *act, ulna_error *err)
{
    ulna_settings settings;
    ulna_exit outcome = ulna_read_settings(arguments, &settings, err);
    if (outcome == ULNA_EXIT_OK)
        outcome = act(arguments, &settings, err);
    ulna_settings_free(&settings);
    return outcome;
}
