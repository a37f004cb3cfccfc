/* The thread pool, and the choice of cores. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "engine/runtime/cores.h"
#include "engine/runtime/machine.h"
#include "engine/runtime/threads.h"
#include "tests/unit/support/test.h"

enum { THREADS = 4, MOST_ITEMS = 100 };

typedef struct {
    int done[MOST_ITEMS];
    atomic_int inside[THREADS], clashes;
} tally;

static void count(const void *context, size_t item, size_t thread)
{
    tally *t = *(tally *const *)context;
    t->clashes += t->inside[thread]++;
    t->done[item]++;
    t->inside[thread]--;
}

TEST(each_item_is_done_once)
{
    ulna_thread_pool *pool;
    assert_ok(ulna_thread_pool_create(THREADS, &pool, &test_error));
    for (size_t round = 0; round < 3000; round++) {
        tally t = {{0}}, *shared = &t;
        ulna_parallel(pool, round % MOST_ITEMS, count, &shared);
        assert_int_equal(t.clashes, 0);
        for (size_t i = 0; i < MOST_ITEMS; i++)
            assert_int_equal(t.done[i], i < round % MOST_ITEMS);
    }
    ulna_thread_pool_free(pool);
}

TEST(a_pool_has_one_borrower)
{
    ulna_thread_pool *pool;
    assert_fails(ulna_thread_pool_create(ULNA_MAX_THREADS + 1, &pool, &test_error), ULNA_INVALID,
                 "expected 1 to 64");
    assert_ok(ulna_thread_pool_create(2, &pool, &test_error));
    assert_true(ulna_thread_pool_borrow(pool));
    assert_false(ulna_thread_pool_borrow(pool));
    ulna_thread_pool_return(pool);
    assert_true(ulna_thread_pool_borrow(pool));
    ulna_thread_pool_free(pool);
}

static char root[64];

static int make_root(void **state)
{
    (void)state;
    snprintf(root, sizeof root, "/tmp/ulna-cores-XXXXXX");
    return !mkdtemp(root);
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

static int remove_root(void **state)
{
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void write_file(const char *name, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

/* A bit for each core. */
static unsigned big_cores_among(unsigned allowed)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int i = 0; i < 4; i++)
        if (allowed >> i & 1)
            CPU_SET(i, &cores);
    ulna_keep_big_cores(root, &cores);
    unsigned kept = 0;
    for (int i = 0; i < 4; i++)
        kept |= (unsigned)(CPU_ISSET(i, &cores) != 0) << i;
    return kept;
}

TEST(little_cores_are_used_only_when_there_are_no_others)
{
    assert_int_equal(big_cores_among(0xf), 0xf);
    write_file("sys/devices/system/cpu/cpu0/cpu_capacity", "414\n");
    write_file("sys/devices/system/cpu/cpu1/cpu_capacity", "414\n");
    write_file("sys/devices/system/cpu/cpu2/cpu_capacity", "870\n");
    write_file("sys/devices/system/cpu/cpu3/cpu_capacity", "1024\n");
    assert_int_equal(big_cores_among(0xf), 0xc);
    assert_int_equal(big_cores_among(0x3), 0x3);
}

TEST(a_core_is_known_by_its_maker_and_part_whatever_its_revision)
{
    assert_int_equal(ulna_core_part(root, 0), 0);
    write_file("sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "0x00000000412fd050\n");
    write_file("sys/devices/system/cpu/cpu4/regs/identification/midr_el1", "0x00000000414fd0b1\n");
    assert_int_equal(ulna_core_part(root, 0), 0x41d05);
    assert_int_equal(ulna_core_part(root, 4), 0x41d0b);
}

TEST(the_tightest_quota_counts)
{
    assert_true(ulna_core_quota(root) == SIZE_MAX);
    write_file("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "600000\n");
    write_file("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(ulna_core_quota(root), 6);
    write_file("proc/self/cgroup", "0::/system.slice/ulna.service\n");
    write_file("sys/fs/cgroup/system.slice/ulna.service/cpu.max", "max 100000\n");
    write_file("sys/fs/cgroup/system.slice/cpu.max", "250000 100000\n");
    assert_int_equal(ulna_core_quota(root), 3);
    write_file("sys/fs/cgroup/cpu.max", "50000 100000\n");
    assert_int_equal(ulna_core_quota(root), 1);
}

TEST(a_version_1_quota_counts_outside_a_container)
{
    write_file("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/system.slice/ulna.service\n0::/other\n");
    write_file("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    write_file("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    assert_true(ulna_core_quota(root) == SIZE_MAX);
    write_file("sys/fs/cgroup/cpu/system.slice/ulna.service/cpu.cfs_quota_us", "150000\n");
    write_file("sys/fs/cgroup/cpu/system.slice/ulna.service/cpu.cfs_period_us", "100000\n");
    assert_int_equal(ulna_core_quota(root), 2);
}

TEST(the_tightest_limit_on_memory_counts)
{
    assert_true(ulna_group_memory(root) == UINT64_MAX);
    write_file("proc/self/cgroup", "7:memory:/docker/abc\n0::/system.slice/ulna.service\n");
    write_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "8000000000\n");
    assert_true(ulna_group_memory(root) == 8000000000);
    write_file("sys/fs/cgroup/system.slice/ulna.service/memory.max", "max\n");
    write_file("sys/fs/cgroup/system.slice/memory.max", "600000000\n");
    assert_true(ulna_group_memory(root) == 600000000);
    write_file("sys/fs/cgroup/system.slice/ulna.service/memory.high", "500000000\n");
    assert_true(ulna_group_memory(root) == 500000000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_item_is_done_once),
        cmocka_unit_test(a_pool_has_one_borrower),
        cmocka_unit_test_setup_teardown(little_cores_are_used_only_when_there_are_no_others, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(a_core_is_known_by_its_maker_and_part_whatever_its_revision,
                                        make_root, remove_root),
        cmocka_unit_test_setup_teardown(the_tightest_quota_counts, make_root, remove_root),
        cmocka_unit_test_setup_teardown(a_version_1_quota_counts_outside_a_container, make_root, remove_root),
        cmocka_unit_test_setup_teardown(the_tightest_limit_on_memory_counts, make_root, remove_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
