#include "server/pool/pool.h"

#include <malloc.h>
#include <string.h>

#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "server/pool/lanes.h"
#include "server/pool/runners.h"
#include "server/pool/sequences.h"

/* Memory that no run has needed for this long is given back. */
static const uint64_t unused_ns = 5000000000;

/* A job that needs no more than this may pass one that waits for memory. */
enum { LITTLE_DECODING = 1 << 20 };

typedef struct {
    ulna_pool *pool;
    pthread_t thread;
    pthread_cond_t wake;
    bool is_asleep, is_reading;
    const ulna_job *job;
} worker;

struct ulna_pool {
    ulna_registry *registry;
    const ulna_settings *settings;
    ulna_mailbox *mailbox;
    ulna_team *team;
    worker caller; /* the loop's thread, for what it does itself */

    pthread_mutex_t lock; /* guards all below */
    struct ulna_jobs intake;
    size_t intake_count, running;
    ulna_lanes lanes;
    ulna_sequences sequences;
    ulna_runners runners;
    bool has_run_lately; /* since the clerk last tidied */
    uint64_t tidy_ns;    /* when it will next; UINT64_MAX once there is nothing more to give back */
    bool is_reserved;    /* for a job that has lacked memory */
    uint64_t serial;
    uint64_t alarm_ns; /* when the clerk will next look for what has expired */
    bool is_stopping;
    size_t started;
    worker workers[]; /* the clerk comes last */
};

static struct timespec as_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
}

/* Always the first that sleeps, so that a light load keeps to one warm core. Returns it, or NULL. */
static worker *rouse(ulna_pool *pool)
{
    const size_t count = pool->intake_count    ? pool->settings->workers + 1
                         : pool->lanes.waiting ? pool->settings->workers
                                               : 0;
    for (size_t i = 0; i < count; i++) {
        if (pool->workers[i].is_asleep) {
            pool->workers[i].is_asleep = false;
            return &pool->workers[i];
        }
    }
    return NULL;
}

/* Signals after unlocking, or the thread would wake only to wait for the lock. */
static void unlock_and_dispatch(ulna_pool *pool)
{
    worker *roused = rouse(pool);
    pthread_mutex_unlock(&pool->lock);
    if (roused)
        pthread_cond_signal(&roused->wake);
}

static void set_alarm(ulna_pool *pool, uint64_t ns)
{
    if (ns < pool->alarm_ns) {
        pool->alarm_ns = ns;
        pthread_cond_signal(&pool->workers[pool->settings->workers].wake);
    }
}

static void finish(ulna_pool *pool, ulna_job *job, ulna_outcome outcome)
{
    job->outcome = outcome;
    if (job->is_in_lane)
        ulna_lanes_remove(&pool->lanes, job);
    if (job->sequence)
        set_alarm(pool, ulna_now_ns() + pool->sequences.timeout_ns);
    ulna_sequence_leave(&pool->sequences, job);
    ulna_mailbox_post(pool->mailbox, &job->letter);
}

static void refuse_as_full(ulna_pool *pool, ulna_job *job)
{
    finish(pool, job,
           ulna_refuse(&job->err, ULNA_HTTP_UNAVAILABLE,
                       "the limit of %zu waiting requests is reached; try again", pool->settings->max_queue));
}

static ulna_outcome join_lane(ulna_pool *pool, ulna_job *job)
{
    if (job->is_cancelled)
        return ULNA_HTTP_CLIENT_LEFT;
    const ulna_outcome outcome = ulna_sequence_join(&pool->sequences, job);
    if (outcome != ULNA_HTTP_OK)
        return outcome;
    return ulna_lanes_add(&pool->lanes, job) ? ULNA_HTTP_OK : ulna_outcome_of(ulna_no_memory(&job->err));
}

static void leave_intake(ulna_pool *pool, ulna_job *job)
{
    TAILQ_REMOVE(&pool->intake, job, link);
    job->is_in_intake = false;
    pool->intake_count--;
}

static void read_job(worker *self, ulna_job *job)
{
    ulna_pool *pool = self->pool;
    leave_intake(pool, job);
    self->job = job;
    self->is_reading = true;
    unlock_and_dispatch(pool);
    ulna_outcome outcome = ulna_job_read(job, pool->registry);
    pthread_mutex_lock(&pool->lock);
    self->job = NULL;
    self->is_reading = false;
    if (outcome == ULNA_HTTP_OK)
        outcome = join_lane(pool, job);
    if (outcome != ULNA_HTTP_OK) {
        finish(pool, job, outcome);
        return;
    }
    if (job->deadline_ns)
        set_alarm(pool, job->deadline_ns);
    if (pool->lanes.waiting + pool->running > pool->settings->max_queue + pool->settings->workers)
        refuse_as_full(pool, ulna_lanes_least_deserving(job, &pool->lanes));
}

/* Gives back idle arenas and plans: those that have gone unused, or all of them. It lets go of the lock. */
static void give_back(ulna_pool *pool, bool is_urgent)
{
    const uint64_t now = ulna_now_ns();
    ulna_runners unused =
        ulna_runners_take_oversized(&pool->runners, is_urgent ? UINT64_MAX : now - ULNA_MIN(now, unused_ns));
    pthread_mutex_unlock(&pool->lock);
    ulna_runners_free(&unused);
    ulna_registry_trim(pool->registry, is_urgent);
    pthread_mutex_lock(&pool->lock);
}

static void note_run(ulna_pool *pool, uint64_t now)
{
    pool->has_run_lately = true;
    if (pool->tidy_ns == UINT64_MAX) {
        pool->tidy_ns = now + unused_ns;
        set_alarm(pool, pool->tidy_ns);
    }
}

/* It lets go of the lock meanwhile. */
static ulna_status run_job(worker *self, ulna_job *job)
{
    ulna_pool *pool = self->pool;
    const bool is_alone = !pool->running++ && !pool->lanes.waiting && !pool->intake_count;
    self->job = job;
    pool->is_reserved = job->lacked_memory;
    if (job->lacked_memory)
        give_back(pool, true);
    ulna_runner *runner = ulna_runners_lend(&pool->runners);
    unlock_and_dispatch(pool);
    const ulna_status status =
        runner ? ulna_job_answer(job, runner, is_alone || job->lacked_memory ? pool->team : NULL)
               : ulna_no_memory(&job->err);
    const uint64_t now = ulna_now_ns();
    /* Under steady load the clerk never finds it idle. */
    if (runner && ulna_runner_is_oversized(runner, now - ULNA_MIN(now, unused_ns))) {
        ulna_runner_free(runner);
        runner = NULL;
    }
    pthread_mutex_lock(&pool->lock);
    ulna_runners_return(&pool->runners, runner);
    self->job = NULL;
    pool->running--;
    pool->is_reserved = false;
    note_run(pool, now);
    return status;
}

/* Frees the state of sequences that have ended. It may let go of the lock. */
static void free_retired(ulna_pool *pool)
{
    ulna_recurrence *retired = pool->sequences.retired;
    if (!retired)
        return;
    pool->sequences.retired = NULL;
    unlock_and_dispatch(pool);
    ulna_recurrences_free(retired);
    pthread_mutex_lock(&pool->lock);
}

static void try_again_alone(ulna_pool *pool, ulna_job *job)
{
    job->lacked_memory = true;
    ulna_account_undo_run(&job->account);
    ulna_lanes_put_back(&pool->lanes, job);
    if (job->deadline_ns)
        set_alarm(pool, job->deadline_ns);
}

/* For a job from take_job. */
static void answer_job(worker *self, ulna_job *job)
{
    ulna_pool *pool = self->pool;
    const uint64_t start = ulna_now_ns();
    ulna_status status = ULNA_OK;
    ulna_outcome outcome = ulna_sequence_enter(&pool->sequences, job);
    if (outcome == ULNA_HTTP_OK) {
        status = run_job(self, job);
        ulna_sequence_exit(&pool->sequences, job, status == ULNA_OK);
        outcome = status == ULNA_CANCELLED ? ulna_job_refuse_late(job) : ulna_outcome_of(status);
    }
    ulna_account_end_run(&job->account);
    if (status == ULNA_NO_MEMORY && !job->lacked_memory && !job->is_cancelled) {
        try_again_alone(pool, job);
    } else {
        ulna_lanes_finish(&pool->lanes, job, ulna_now_ns() - start);
        finish(pool, job, outcome);
    }
    free_retired(pool);
}

static uint64_t oldest_unread(const ulna_pool *pool)
{
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i <= pool->settings->workers; i++)
        if (pool->workers[i].is_reading)
            oldest = ULNA_MIN(oldest, pool->workers[i].job->serial);
    return oldest;
}

static bool affords(ulna_job *job)
{
    return ulna_account_start_run(&job->account, &job->err) == ULNA_OK;
}

/* The job to run now, with its memory for decoding, or NULL. One that lacks that waits in its lane for the
 * running ones to end, and so holds no worker. */
static ulna_job *take_job(ulna_pool *pool)
{
    const uint64_t unread = oldest_unread(pool);
    ulna_job *job = pool->is_reserved ? NULL : ulna_lanes_next(&pool->lanes, unread, SIZE_MAX);
    while (job && !(job->lacked_memory && pool->running)) {
        if (affords(job)) {
            ulna_lanes_take(&pool->lanes, job);
            return job;
        }
        if (!pool->running)
            finish(pool, job, ULNA_HTTP_UNAVAILABLE);
        else if (job->decoding <= LITTLE_DECODING)
            break;
        job = ulna_lanes_next(&pool->lanes, unread, pool->running ? LITTLE_DECODING : SIZE_MAX);
    }
    return NULL;
}

static void *work(void *context)
{
    worker *self = context;
    ulna_pool *pool = self->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_stopping) {
        ulna_job *job = take_job(pool);
        self->is_asleep = !job && !pool->intake_count;
        if (job)
            answer_job(self, job);
        else if (pool->intake_count)
            read_job(self, TAILQ_FIRST(&pool->intake));
        else
            pthread_cond_wait(&self->wake, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* It lets go of the lock. */
static void tidy(ulna_pool *pool, uint64_t now)
{
    const bool is_idle = !pool->has_run_lately;
    pool->has_run_lately = false;
    pool->tidy_ns = is_idle ? UINT64_MAX : now + unused_ns;
    give_back(pool, false);
    if (!is_idle)
        return;
    pthread_mutex_unlock(&pool->lock);
    malloc_trim(0);
    pthread_mutex_lock(&pool->lock);
}

static void expire(ulna_pool *pool, uint64_t now)
{
    if (now >= pool->tidy_ns)
        tidy(pool, now);
    ulna_job *urgent;
    while ((urgent = ulna_lanes_most_urgent(&pool->lanes)) && urgent->deadline_ns <= now)
        finish(pool, urgent, ulna_job_refuse_late(urgent));
    const uint64_t next = ulna_sequences_expire(&pool->sequences, now);
    pool->alarm_ns = ULNA_MIN(ULNA_MIN(next, pool->tidy_ns), urgent ? urgent->deadline_ns : UINT64_MAX);
    free_retired(pool);
}

static void *work_as_clerk(void *context)
{
    worker *self = context;
    ulna_pool *pool = self->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_stopping) {
        const uint64_t now = ulna_now_ns();
        if (now >= pool->alarm_ns) {
            self->is_asleep = false;
            expire(pool, now);
            continue;
        }
        self->is_asleep = !pool->intake_count;
        if (pool->intake_count) {
            read_job(self, TAILQ_FIRST(&pool->intake));
            continue;
        }
        worker *roused = rouse(pool);
        if (roused)
            pthread_cond_signal(&roused->wake);
        const struct timespec alarm = as_timespec(pool->alarm_ns);
        if (pool->alarm_ns == UINT64_MAX)
            pthread_cond_wait(&self->wake, &pool->lock);
        else
            pthread_cond_clockwait(&self->wake, &pool->lock, CLOCK_MONOTONIC, &alarm);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static ulna_status start_worker(ulna_pool *pool, bool is_clerk, ulna_error *err)
{
    worker *added = &pool->workers[pool->started];
    const int code = pthread_create(&added->thread, NULL, is_clerk ? work_as_clerk : work, added);
    if (code)
        return ulna_fail(err, ULNA_SYSTEM, "cannot start a worker: %s", strerror(code));
    pthread_setname_np(added->thread, is_clerk ? "ulna-clerk" : "ulna-worker");
    pool->started++;
    return ULNA_OK;
}

ulna_status ulna_pool_start(ulna_registry *registry, const ulna_settings *settings, ulna_mailbox *mailbox,
                            ulna_pool **out, ulna_error *err)
{
    ulna_pool *pool = *out = ulna_malloc(sizeof *pool + (settings->workers + 1) * sizeof(worker));
    if (!pool)
        return ulna_no_memory(err);
    *pool = (ulna_pool){registry,
                        settings,
                        mailbox,
                        .caller = {pool},
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .tidy_ns = UINT64_MAX,
                        .sequences = {settings->max_sequences, settings->sequence_timeout_ns},
                        .alarm_ns = UINT64_MAX};
    TAILQ_INIT(&pool->intake);
    for (size_t i = 0; i <= settings->workers; i++)
        pool->workers[i] = (worker){pool, .wake = PTHREAD_COND_INITIALIZER};
    if (settings->threads > 1)
        ULNA_TRY(ulna_team_create(settings->threads, &pool->team, err));
    for (size_t i = 0; i <= settings->workers; i++)
        ULNA_TRY(start_worker(pool, i == settings->workers, err));
    return ULNA_OK;
}

bool ulna_pool_stop(ulna_pool *pool)
{
    if (!pool)
        return true;
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = true;
    for (size_t i = 0; i < pool->started; i++)
        pthread_cond_signal(&pool->workers[i].wake);
    pthread_mutex_unlock(&pool->lock);
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += as_timespec(pool->settings->stuck_timeout_ns).tv_sec + 1;
    for (size_t i = 0; i < pool->started; i++)
        if (pthread_timedjoin_np(pool->workers[i].thread, NULL, &limit) != 0)
            return false;
    ulna_sequences_expire(&pool->sequences, UINT64_MAX);
    ulna_recurrences_free(pool->sequences.retired);
    ulna_runners_free(&pool->runners);
    ulna_team_free(pool->team);
    ulna_free(pool);
    return true;
}

/* An answer still in the mailbox shows that requests are coming together: those are left to the workers. */
static bool may_run_on_caller(const ulna_pool *pool, const ulna_job *job)
{
    const bool is_idle = !pool->running && pool->lanes.waiting == 1 && oldest_unread(pool) == UINT64_MAX &&
                         !ulna_mailbox_has_letters(pool->mailbox);
    const bool may_take_older_model =
        job->sequence && job->sequence->kept && job->sequence->kept->served != job->served;
    return job->is_in_lane && is_idle && !may_take_older_model && ulna_job_is_brief(job);
}

/* Waking a thread costs more than reading a light envelope, or than a small model's whole inference. */
static void try_on_caller(ulna_pool *pool, ulna_job *job)
{
    if (pool->intake_count > 1 || !ulna_message_is_light(&job->message))
        return;
    read_job(&pool->caller, job);
    if (may_run_on_caller(pool, job) && take_job(pool))
        answer_job(&pool->caller, job);
}

void ulna_pool_submit(ulna_pool *pool, ulna_job *job)
{
    job->submitted_ns = ulna_now_ns();
    pthread_mutex_lock(&pool->lock);
    if (pool->intake_count < pool->settings->max_queue + pool->settings->workers) {
        job->serial = pool->serial++;
        job->is_in_intake = true;
        TAILQ_INSERT_TAIL(&pool->intake, job, link);
        pool->intake_count++;
        try_on_caller(pool, job);
    } else {
        refuse_as_full(pool, job);
    }
    unlock_and_dispatch(pool);
}

void ulna_pool_cancel(ulna_pool *pool, ulna_job *job)
{
    pthread_mutex_lock(&pool->lock);
    job->is_cancelled = true;
    const bool is_waiting = job->is_in_intake || job->is_in_lane;
    if (job->is_in_intake)
        leave_intake(pool, job);
    if (is_waiting)
        finish(pool, job, ULNA_HTTP_CLIENT_LEFT);
    unlock_and_dispatch(pool);
}

ulna_pool_load ulna_pool_measure(ulna_pool *pool)
{
    const uint64_t now = ulna_now_ns(),
                   longest = pool->settings->answer_timeout_ns + pool->settings->stuck_timeout_ns;
    pthread_mutex_lock(&pool->lock);
    ulna_pool_load load = {pool->intake_count + pool->lanes.waiting, pool->running,
                           pool->sequences.open_count};
    for (size_t i = 0; i < pool->started; i++)
        load.stuck += pool->workers[i].job && now - pool->workers[i].job->submitted_ns > longest;
    pthread_mutex_unlock(&pool->lock);
    return load;
}
