#include "server/service/scheduler.h"

#include <malloc.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "server/service/queues.h"
#include "server/service/runners.h"
#include "server/service/sequences.h"

/* Memory that no run has needed for this long is given back. */
static const uint64_t unused_ns = 5000000000;

/* A job that needs no more than this may pass one that waits for memory. */
enum { LITTLE_DECODING = 1 << 20 };

typedef struct {
    ulna_scheduler *scheduler;
    pthread_t thread;
    pthread_cond_t wake;
    bool is_asleep, is_reading;
    const ulna_job *job;
} worker;

struct ulna_scheduler {
    ulna_registry *registry;
    size_t worker_count;
    ulna_thread_pool *thread_pool;
    worker caller; /* the front ends' thread, for what it does itself */

    pthread_mutex_t lock; /* guards all below */
    size_t max_queue;
    uint64_t answer_timeout_ns, stuck_timeout_ns;
    uint64_t lowered_ns, earlier_answer_timeout_ns; /* a job from before a reload keeps its longer timeout */
    struct ulna_jobs unread;
    size_t unread_count, running;
    ulna_queues queues;
    ulna_sequences sequences;
    ulna_runners runners;
    bool has_run_lately; /* since the timer thread last tidied */
    uint64_t tidy_ns;    /* when it will next; UINT64_MAX once there is nothing more to give back */
    bool is_reserved;    /* for a job that has lacked memory */
    uint64_t serial;
    uint64_t alarm_ns; /* when the timer thread will next look for what has expired */
    bool is_stopping;
    size_t started;
    worker workers[]; /* the timer thread comes last */
};

static struct timespec as_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
}

/* Always the first that sleeps, so that a light load keeps to one warm core. Returns it, or NULL. */
static worker *choose_to_wake(ulna_scheduler *scheduler)
{
    const size_t count = scheduler->unread_count     ? scheduler->worker_count + 1
                         : scheduler->queues.waiting ? scheduler->worker_count
                                                     : 0;
    for (size_t i = 0; i < count; i++) {
        if (scheduler->workers[i].is_asleep) {
            scheduler->workers[i].is_asleep = false;
            return &scheduler->workers[i];
        }
    }
    return NULL;
}

/* Signals after unlocking, or the thread would wake only to wait for the lock. */
static void unlock_and_dispatch(ulna_scheduler *scheduler)
{
    worker *woken = choose_to_wake(scheduler);
    pthread_mutex_unlock(&scheduler->lock);
    if (woken)
        pthread_cond_signal(&woken->wake);
}

static void set_alarm(ulna_scheduler *scheduler, uint64_t ns)
{
    if (ns < scheduler->alarm_ns) {
        scheduler->alarm_ns = ns;
        pthread_cond_signal(&scheduler->workers[scheduler->worker_count].wake);
    }
}

static void finish(ulna_scheduler *scheduler, ulna_job *job, ulna_status status)
{
    job->status = status;
    if (job->is_queued)
        ulna_queues_remove(&scheduler->queues, job);
    if (job->sequence)
        set_alarm(scheduler, ulna_now_ns() + scheduler->sequences.timeout_ns);
    ulna_sequence_leave(&scheduler->sequences, job);
    job->front_end->done(job);
}

static void refuse_as_full(ulna_scheduler *scheduler, ulna_job *job)
{
    finish(scheduler, job,
           ulna_fail(&job->err, ULNA_BUSY, "the limit of %zu waiting requests is reached; try again",
                     scheduler->max_queue));
}

static ulna_status join_queue(ulna_scheduler *scheduler, ulna_job *job)
{
    if (job->is_cancelled)
        return ULNA_CANCELLED;
    const ulna_status status = ulna_sequence_join(&scheduler->sequences, job);
    if (status != ULNA_OK)
        return status;
    return ulna_queues_add(&scheduler->queues, job) ? ULNA_OK : ulna_no_memory(&job->err);
}

static void leave_unread(ulna_scheduler *scheduler, ulna_job *job)
{
    TAILQ_REMOVE(&scheduler->unread, job, link);
    job->is_unread = false;
    scheduler->unread_count--;
}

static void read_job(worker *self, ulna_job *job)
{
    ulna_scheduler *scheduler = self->scheduler;
    leave_unread(scheduler, job);
    self->job = job;
    self->is_reading = true;
    unlock_and_dispatch(scheduler);
    ulna_status status = ulna_job_read(job, scheduler->registry);
    pthread_mutex_lock(&scheduler->lock);
    self->job = NULL;
    self->is_reading = false;
    if (status == ULNA_OK)
        status = join_queue(scheduler, job);
    if (status != ULNA_OK) {
        finish(scheduler, job, status);
        return;
    }
    if (job->deadline_ns)
        set_alarm(scheduler, job->deadline_ns);
    if (scheduler->queues.waiting + scheduler->running > scheduler->max_queue + scheduler->worker_count)
        refuse_as_full(scheduler, ulna_queues_job_to_refuse(job, &scheduler->queues));
}

/* Gives back idle arenas and plans: those that have gone unused, or all of them. It lets go of the lock. */
static void give_back(ulna_scheduler *scheduler, bool is_urgent)
{
    const uint64_t now = ulna_now_ns();
    ulna_runners unused = ulna_runners_take_oversized(
        &scheduler->runners, is_urgent ? UINT64_MAX : now - ULNA_MIN(now, unused_ns));
    pthread_mutex_unlock(&scheduler->lock);
    ulna_runners_free(&unused);
    ulna_registry_trim(scheduler->registry, is_urgent);
    pthread_mutex_lock(&scheduler->lock);
}

static void note_run(ulna_scheduler *scheduler, uint64_t now)
{
    scheduler->has_run_lately = true;
    if (scheduler->tidy_ns == UINT64_MAX) {
        scheduler->tidy_ns = now + unused_ns;
        set_alarm(scheduler, scheduler->tidy_ns);
    }
}

/* It lets go of the lock meanwhile. */
static ulna_status run_job(worker *self, ulna_job *job)
{
    ulna_scheduler *scheduler = self->scheduler;
    const bool is_alone =
        scheduler->running == 0 && scheduler->queues.waiting == 0 && scheduler->unread_count == 0;
    scheduler->running++;
    self->job = job;
    scheduler->is_reserved = job->lacked_memory;
    if (job->lacked_memory)
        give_back(scheduler, true);
    ulna_runner *runner = ulna_runners_lend(&scheduler->runners);
    unlock_and_dispatch(scheduler);
    const ulna_status status =
        runner ? ulna_job_step(job, runner, is_alone || job->lacked_memory ? scheduler->thread_pool : NULL)
               : ulna_no_memory(&job->err);
    const uint64_t now = ulna_now_ns();
    /* Under steady load the timer thread never finds it idle. */
    if (runner && ulna_runner_is_oversized(runner, now - ULNA_MIN(now, unused_ns))) {
        ulna_runner_free(runner);
        runner = NULL;
    }
    pthread_mutex_lock(&scheduler->lock);
    ulna_runners_return(&scheduler->runners, runner);
    self->job = NULL;
    scheduler->running--;
    scheduler->is_reserved = false;
    note_run(scheduler, now);
    return status;
}

/* Frees the state of sequences that have ended. It may let go of the lock. */
static void free_retired(ulna_scheduler *scheduler)
{
    ulna_sequence_state *retired = scheduler->sequences.retired;
    if (!retired)
        return;
    scheduler->sequences.retired = NULL;
    unlock_and_dispatch(scheduler);
    ulna_sequence_states_free(retired);
    pthread_mutex_lock(&scheduler->lock);
}

/* For a job from take_job. Between its steps it waits in its queue, so that a more urgent one may go first.
 */
static void advance_job(worker *self, ulna_job *job)
{
    ulna_scheduler *scheduler = self->scheduler;
    const uint64_t start = ulna_now_ns();
    ulna_status status = ulna_sequence_enter(&scheduler->sequences, job);
    if (status == ULNA_OK)
        status = run_job(self, job);
    ulna_account_end_run(&job->account);
    const bool tries_again = status == ULNA_NO_MEMORY && !job->lacked_memory;
    if (tries_again) {
        job->lacked_memory = true;
        ulna_account_undo_run(&job->account);
    }
    if (tries_again || job->inference.has_more_steps) {
        ulna_queues_put_back(&scheduler->queues, job, ulna_now_ns() - start);
        if (job->is_cancelled)
            finish(scheduler, job, ULNA_CANCELLED);
        else if (job->deadline_ns)
            set_alarm(scheduler, job->deadline_ns);
    } else {
        ulna_queues_finish(&scheduler->queues, job, ulna_now_ns() - start);
        finish(scheduler, job, status);
    }
    free_retired(scheduler);
}

static uint64_t oldest_unread(const ulna_scheduler *scheduler)
{
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i <= scheduler->worker_count; i++)
        if (scheduler->workers[i].is_reading)
            oldest = ULNA_MIN(oldest, scheduler->workers[i].job->serial);
    return oldest;
}

static bool reserve_memory(ulna_job *job)
{
    return ulna_account_start_run(&job->account, &job->err) == ULNA_OK;
}

/* The job to run now, with its memory for decoding, or NULL. One that lacks that waits in its queue for the
 * running ones to end, and so holds no worker. */
static ulna_job *take_job(ulna_scheduler *scheduler)
{
    const uint64_t unread = oldest_unread(scheduler);
    ulna_job *job = scheduler->is_reserved ? NULL : ulna_queues_next(&scheduler->queues, unread, SIZE_MAX);
    while (job && !(job->lacked_memory && scheduler->running)) {
        if (reserve_memory(job)) {
            ulna_queues_take(&scheduler->queues, job);
            return job;
        }
        if (!scheduler->running)
            finish(scheduler, job, ULNA_BUSY);
        else if (job->decoding_bytes <= LITTLE_DECODING)
            break;
        job = ulna_queues_next(&scheduler->queues, unread, scheduler->running ? LITTLE_DECODING : SIZE_MAX);
    }
    return NULL;
}

static void *work(void *context)
{
    worker *self = context;
    ulna_scheduler *scheduler = self->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->is_stopping) {
        ulna_job *job = take_job(scheduler);
        self->is_asleep = !job && !scheduler->unread_count;
        if (job)
            advance_job(self, job);
        else if (scheduler->unread_count)
            read_job(self, TAILQ_FIRST(&scheduler->unread));
        else
            pthread_cond_wait(&self->wake, &scheduler->lock);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

/* It lets go of the lock. */
static void tidy(ulna_scheduler *scheduler, uint64_t now)
{
    const bool is_idle = !scheduler->has_run_lately;
    scheduler->has_run_lately = false;
    scheduler->tidy_ns = is_idle ? UINT64_MAX : now + unused_ns;
    give_back(scheduler, false);
    if (!is_idle)
        return;
    pthread_mutex_unlock(&scheduler->lock);
    malloc_trim(0);
    pthread_mutex_lock(&scheduler->lock);
}

static void expire(ulna_scheduler *scheduler, uint64_t now)
{
    if (now >= scheduler->tidy_ns)
        tidy(scheduler, now);
    ulna_job *urgent;
    while ((urgent = ulna_queues_most_urgent(&scheduler->queues)) && urgent->deadline_ns <= now)
        finish(scheduler, urgent, ulna_job_refuse_late(urgent));
    const uint64_t next = ulna_sequences_expire(&scheduler->sequences, now);
    scheduler->alarm_ns =
        ULNA_MIN(ULNA_MIN(next, scheduler->tidy_ns), urgent ? urgent->deadline_ns : UINT64_MAX);
    free_retired(scheduler);
}

static void *work_as_timer(void *context)
{
    worker *self = context;
    ulna_scheduler *scheduler = self->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->is_stopping) {
        const uint64_t now = ulna_now_ns();
        if (now >= scheduler->alarm_ns) {
            self->is_asleep = false;
            expire(scheduler, now);
            continue;
        }
        self->is_asleep = !scheduler->unread_count;
        if (scheduler->unread_count) {
            read_job(self, TAILQ_FIRST(&scheduler->unread));
            continue;
        }
        worker *woken = choose_to_wake(scheduler);
        if (woken)
            pthread_cond_signal(&woken->wake);
        const struct timespec alarm = as_timespec(scheduler->alarm_ns);
        if (scheduler->alarm_ns == UINT64_MAX)
            pthread_cond_wait(&self->wake, &scheduler->lock);
        else
            pthread_cond_clockwait(&self->wake, &scheduler->lock, CLOCK_MONOTONIC, &alarm);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

static ulna_status start_worker(ulna_scheduler *scheduler, bool is_timer, ulna_error *err)
{
    worker *added = &scheduler->workers[scheduler->started];
    const int code = pthread_create(&added->thread, NULL, is_timer ? work_as_timer : work, added);
    if (code)
        return ulna_fail(err, ULNA_SYSTEM, "cannot start a worker: %s", strerror(code));
    pthread_setname_np(added->thread, is_timer ? "ulna-timer" : "ulna-worker");
    scheduler->started++;
    return ULNA_OK;
}

void ulna_scheduler_use_limits(ulna_scheduler *scheduler, const ulna_settings *settings)
{
    pthread_mutex_lock(&scheduler->lock);
    if (settings->answer_timeout_ns < scheduler->answer_timeout_ns) {
        scheduler->lowered_ns = ulna_now_ns();
        scheduler->earlier_answer_timeout_ns =
            ULNA_MAX(scheduler->earlier_answer_timeout_ns, scheduler->answer_timeout_ns);
    }
    scheduler->max_queue = settings->max_queue;
    scheduler->answer_timeout_ns = settings->answer_timeout_ns;
    scheduler->stuck_timeout_ns = settings->stuck_timeout_ns;
    pthread_mutex_unlock(&scheduler->lock);
}

ulna_status ulna_scheduler_start(ulna_registry *registry, const ulna_settings *settings, ulna_scheduler **out,
                                 ulna_error *err)
{
    ulna_scheduler *scheduler = *out =
        ulna_malloc(sizeof *scheduler + (settings->workers + 1) * sizeof(worker));
    if (!scheduler)
        return ulna_no_memory(err);
    *scheduler = (ulna_scheduler){registry,
                                  settings->workers,
                                  .caller = {scheduler},
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .tidy_ns = UINT64_MAX,
                                  .sequences = {settings->max_sequences, settings->sequence_timeout_ns},
                                  .alarm_ns = UINT64_MAX};
    ulna_scheduler_use_limits(scheduler, settings);
    TAILQ_INIT(&scheduler->unread);
    for (size_t i = 0; i <= settings->workers; i++)
        scheduler->workers[i] = (worker){scheduler, .wake = PTHREAD_COND_INITIALIZER};
    if (settings->threads > 1)
        ULNA_TRY(ulna_thread_pool_create(settings->threads, &scheduler->thread_pool, err));
    for (size_t i = 0; i <= settings->workers; i++)
        ULNA_TRY(start_worker(scheduler, i == settings->workers, err));
    return ULNA_OK;
}

bool ulna_scheduler_stop(ulna_scheduler *scheduler)
{
    if (!scheduler)
        return true;
    pthread_mutex_lock(&scheduler->lock);
    scheduler->is_stopping = true;
    for (size_t i = 0; i < scheduler->started; i++)
        pthread_cond_signal(&scheduler->workers[i].wake);
    pthread_mutex_unlock(&scheduler->lock);
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += as_timespec(scheduler->stuck_timeout_ns).tv_sec + 1;
    for (size_t i = 0; i < scheduler->started; i++)
        if (pthread_timedjoin_np(scheduler->workers[i].thread, NULL, &limit) != 0)
            return false;
    ulna_sequences_expire(&scheduler->sequences, UINT64_MAX);
    ulna_sequence_states_free(scheduler->sequences.retired);
    ulna_runners_free(&scheduler->runners);
    ulna_thread_pool_free(scheduler->thread_pool);
    ulna_free(scheduler);
    return true;
}

static bool may_run_on_caller(const ulna_scheduler *scheduler, const ulna_job *job)
{
    const bool is_idle =
        !scheduler->running && scheduler->queues.waiting == 1 && oldest_unread(scheduler) == UINT64_MAX;
    const ulna_sequence_state *kept = job->sequence ? job->sequence->kept : NULL;
    const bool takes_older_model = kept && kept->session != job->session;
    return job->is_queued && is_idle && !takes_older_model && ulna_job_is_brief(job);
}

static void try_on_caller(ulna_scheduler *scheduler, ulna_job *job, ulna_caller_offer offer)
{
    if (offer == ULNA_CALLER_WAITS || scheduler->unread_count > 1)
        return;
    read_job(&scheduler->caller, job);
    if (offer == ULNA_CALLER_RUNS && may_run_on_caller(scheduler, job) && take_job(scheduler))
        advance_job(&scheduler->caller, job);
}

void ulna_scheduler_submit(ulna_scheduler *scheduler, ulna_job *job, ulna_caller_offer offer)
{
    job->submitted_ns = ulna_now_ns();
    pthread_mutex_lock(&scheduler->lock);
    if (scheduler->unread_count < scheduler->max_queue + scheduler->worker_count) {
        job->serial = scheduler->serial++;
        job->is_unread = true;
        TAILQ_INSERT_TAIL(&scheduler->unread, job, link);
        scheduler->unread_count++;
        try_on_caller(scheduler, job, offer);
    } else {
        refuse_as_full(scheduler, job);
    }
    unlock_and_dispatch(scheduler);
}

void ulna_scheduler_cancel(ulna_scheduler *scheduler, ulna_job *job)
{
    pthread_mutex_lock(&scheduler->lock);
    job->is_cancelled = true;
    const bool is_waiting = job->is_unread || job->is_queued;
    if (job->is_unread)
        leave_unread(scheduler, job);
    if (is_waiting)
        finish(scheduler, job, ULNA_CANCELLED);
    unlock_and_dispatch(scheduler);
}

static bool is_stuck(const ulna_scheduler *scheduler, const ulna_job *job, uint64_t now)
{
    const uint64_t earlier =
        job->submitted_ns < scheduler->lowered_ns ? scheduler->earlier_answer_timeout_ns : 0;
    return now - job->submitted_ns >
           ULNA_MAX(earlier, scheduler->answer_timeout_ns) + scheduler->stuck_timeout_ns;
}

ulna_scheduler_load ulna_scheduler_measure(ulna_scheduler *scheduler)
{
    const uint64_t now = ulna_now_ns();
    pthread_mutex_lock(&scheduler->lock);
    ulna_scheduler_load load = {scheduler->unread_count + scheduler->queues.waiting, scheduler->running,
                                scheduler->sequences.open_count};
    for (size_t i = 0; i < scheduler->started; i++)
        load.stuck += scheduler->workers[i].job && is_stuck(scheduler, scheduler->workers[i].job, now);
    pthread_mutex_unlock(&scheduler->lock);
    return load;
}
