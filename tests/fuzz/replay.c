/* The driver for any compiler: gives a target some files, and seeded damaged copies of each. */
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "tests/fuzz/damage.h"
#include "tests/fuzz/fuzz.h"

static const char usage[] = "usage: %s [--copies N] [--large] [--seeds] FILE...\n"
                            "  --copies N  also try N damaged copies of each file\n"
                            "  --large     with limits that suit whole models, and without the reference\n"
                            "  --seeds     fail if a file is refused as it stands\n"
                            "After a fault, the input that caused it is in %s.\n";

typedef struct {
    size_t tried, taken;
} tally;

static char *last_input; /* a path */
static int last_input_file;

static bool is_taken(ulna_bytes input, tally *count, ulna_error *err)
{
    if (pwrite(last_input_file, input.at, input.size, 0) != (ssize_t)input.size ||
        ftruncate(last_input_file, (off_t)input.size) != 0)
        fuzz_fail("cannot write %s", last_input);
    const bool taken = fuzz_try(input, err) == ULNA_OK;
    count->tried++;
    count->taken += taken;
    return taken;
}

static void replay(const char *path, uint64_t copies, bool is_seed, tally *whole, tally *damaged)
{
    ulna_buffer file = {0};
    ulna_error err;
    if (ulna_buffer_read(&file, path, SIZE_MAX / 2, &err))
        fuzz_fail("%s", err.message);
    if (!is_taken(ulna_buffer_bytes(&file), whole, &err)) {
        fprintf(stderr, "%s: %s\n", path, err.message);
        if (is_seed)
            fuzz_fail("a seed is refused");
    }
    for (uint64_t seed = 0; file.size && seed < copies; seed++) {
        const ulna_bytes copy = fuzz_damaged_copy(ulna_buffer_bytes(&file), seed);
        is_taken(copy, damaged, &err);
        ulna_free((void *)copy.at);
    }
    ulna_free(file.bytes);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"copies", required_argument, NULL, 'c'}, {"large", 0, NULL, 'l'}, {"seeds", 0, NULL, 's'}, {0}};
    uint64_t copies = 0;
    bool are_seeds = false;
    int option;
    fuzz_limit.cpu_seconds = 30; /* enough for an emulator */
    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1 && option != '?') {
        if (option == 'c')
            copies = strtoull(optarg, NULL, 10);
        if (option == 'l')
            fuzz_limit = (fuzz_limits){256 << 20, 1 << 30, 2000000000, fuzz_limit.cpu_seconds};
        are_seeds |= option == 's';
    }
    if (asprintf(&last_input, "%s.input", argv[0]) < 0)
        fuzz_fail("out of memory");
    if (option == '?' || optind == argc) {
        fprintf(stderr, usage, argv[0], last_input);
        return 2;
    }

    last_input_file = open(last_input, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    tally whole = {0}, damaged = {0};
    for (int i = optind; i < argc; i++)
        replay(argv[i], copies, are_seeds, &whole, &damaged);
    printf("%zu files: %zu taken, %zu refused; %zu damaged copies: %zu taken, %zu refused\n", whole.tried,
           whole.taken, whole.tried - whole.taken, damaged.tried, damaged.taken,
           damaged.tried - damaged.taken);
    return unlink(last_input) != 0;
}
