/* The `ulna` program: finds the command, parses its flags from its table, and reports the outcome. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "server/cli/command.h"
#include "server/codec/text.h"

static const ulna_command *const commands[] = {
    &ulna_serve_command,   &ulna_run_command,     &ulna_bench_command, &ulna_inspect_command,
    &ulna_compare_command, &ulna_devices_command, &ulna_health_command};

static const ulna_flag common_flags[] = {
    {"backend", "LIST", "in order of preference: cpu, neon, x86, opencl, reference; or fastest (default cpu)",
     true},
    {"threads", "N", "the most threads for one inference (default: the big cores)", true},
    {"config", "FILE", "read settings from this file"},
    {"help", NULL, "show this help"},
    {0},
};

static void print_overview(FILE *to)
{
    fputs("Ulna runs TFLite, ONNX and TensorFlow models, and serves them over HTTP.\n\n"
          "Usage: ulna COMMAND [ARGUMENT]...\n\n",
          to);
    for (size_t i = 0; i < ULNA_COUNT(commands); i++)
        fprintf(to, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`ulna COMMAND --help` lists a command's flags; `ulna --version` gives the version.\n", to);
}

static void print_flags(const ulna_flag *flags)
{
    for (const ulna_flag *flag = flags; flag->name; flag++) {
        const int width = printf("  --%s %s", flag->name, flag->value ? flag->value : "");
        printf("%*s %s\n", ULNA_MAX(24 - width, 0), "", flag->help);
    }
}

static void print_help(const ulna_command *command)
{
    printf("Usage: ulna %s %s [FLAG]...\n%s\n\n", command->name, command->operands, command->summary);
    print_flags(command->flags);
    print_flags(common_flags);
}

static const ulna_flag *find_flag(const ulna_flag *flags, const char *name, size_t length)
{
    for (const ulna_flag *flag = flags; flag->name; flag++)
        if (strlen(flag->name) == length && memcmp(flag->name, name, length) == 0)
            return flag;
    return NULL;
}

/* Reads `--name`, `--name=value` or `--name value`, and moves *words past it. */
static ulna_status read_flag(const ulna_command *command, char ***words, ulna_given_flag *given,
                             ulna_error *err)
{
    const char *word = *(*words)++;
    if (strcmp(word, "-h") == 0)
        word = "--help";
    const char *name = word + 2;
    const size_t length = strcspn(name, "=");
    const ulna_flag *flag = find_flag(command->flags, name, length);
    if (!flag)
        flag = find_flag(common_flags, name, length);
    if (!flag || word[1] != '-')
        return ulna_fail(err, ULNA_INVALID, "unknown flag '%s'; `ulna %s --help` lists the flags", word,
                         command->name);
    if (!flag->value && name[length])
        return ulna_fail(err, ULNA_INVALID, "--%s takes no value", flag->name);
    if (flag->value && !name[length] && !**words)
        return ulna_fail(err, ULNA_INVALID, "--%s needs a value: %s", flag->name, flag->value);
    *given = (ulna_given_flag){flag, !flag->value ? "" : name[length] ? name + length + 1 : *(*words)++};
    return ULNA_OK;
}

static ulna_status read_arguments(const ulna_command *command, char **words, ulna_arguments *arguments,
                                  ulna_error *err)
{
    for (bool flags_ended = false; *words;) {
        if (flags_ended || (*words)[0] != '-' || !(*words)[1]) {
            arguments->operands[arguments->operand_count++] = *words++;
        } else if (strcmp(*words, "--") == 0) {
            flags_ended = true;
            words++;
        } else {
            ULNA_TRY(read_flag(command, &words, &arguments->flags[arguments->flag_count++], err));
        }
    }
    return ULNA_OK;
}

static ulna_exit run_command(const ulna_command *command, char **words, ulna_arguments *arguments,
                             ulna_error *err)
{
    if (read_arguments(command, words, arguments, err) != ULNA_OK)
        return ULNA_EXIT_USAGE;
    if (ulna_argument(arguments, "help")) {
        print_help(command);
        return ULNA_EXIT_OK;
    }
    if (arguments->operand_count >= command->min_operands &&
        arguments->operand_count <= command->max_operands)
        return command->run(arguments, err);
    if (arguments->operand_count < command->min_operands)
        ulna_error_set(err, "%s is missing", command->operands);
    else
        ulna_error_set(err, "unexpected argument '%s'", arguments->operands[command->max_operands]);
    ulna_error_prefix(err, "usage: ulna %s %s [FLAG]...", command->name, command->operands);
    return ULNA_EXIT_USAGE;
}

static ulna_exit dispatch(char **words, ulna_arguments *arguments, ulna_error *err)
{
    if (!*words) {
        print_overview(stderr);
        ulna_error_set(err, "no command was given");
        return ULNA_EXIT_USAGE;
    }
    if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0 || strcmp(*words, "help") == 0) {
        print_overview(stdout);
        return ULNA_EXIT_OK;
    }
    if (strcmp(*words, "--version") == 0) {
        puts("ulna " ULNA_VERSION);
        return ULNA_EXIT_OK;
    }
    for (size_t i = 0; i < ULNA_COUNT(commands); i++)
        if (strcmp(*words, commands[i]->name) == 0)
            return run_command(commands[i], words + 1, arguments, err);
    ulna_error_set(err, "unknown command '%s'; `ulna --help` lists the commands", *words);
    return ULNA_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    ulna_error err = {"out of memory"};
    ulna_exit outcome = ULNA_EXIT_FAILURE;
    ulna_arguments arguments = {.operands = (const char **)ulna_calloc((size_t)argc, sizeof(const char *)),
                                .flags = ulna_calloc((size_t)argc, sizeof(ulna_given_flag))};
    if (argc > 0 && arguments.operands && arguments.flags) {
        err.message[0] = 0;
        outcome = dispatch(argv + 1, &arguments, &err);
    }
    ulna_free((void *)arguments.operands);
    ulna_free(arguments.flags);
    if ((fflush(stdout) != 0 || ferror(stdout)) && outcome == ULNA_EXIT_OK) {
        ulna_error_set(&err, "cannot write to standard output: %s", strerror(errno));
        outcome = ULNA_EXIT_FAILURE;
    }
    if (outcome != ULNA_EXIT_OK && err.message[0]) {
        ulna_text_tame(err.message);
        fprintf(stderr, "ulna: %s\n", err.message);
    }
    return (int)outcome;
}
