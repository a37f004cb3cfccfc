#include "server/pool/lanes.h"

#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "server/pool/sequences.h"

/* It exists while it has jobs, waiting or running. */
typedef struct ulna_lane {
    struct ulna_lane *next;
    const ulna_slot *slot;
    struct ulna_jobs jobs; /* in order of arrival */
    size_t waiting, running;
    uint64_t spent_ns;
} ulna_lane;

static ulna_lane **place_of(ulna_lanes *lanes, const ulna_slot *slot)
{
    ulna_lane **link = &lanes->first;
    while (*link && (*link)->slot != slot)
        link = &(*link)->next;
    return link;
}

static void insert(ulna_lanes *lanes, ulna_job *job)
{
    ulna_lane *lane = job->lane;
    ulna_job *earlier = TAILQ_LAST(&lane->jobs, ulna_jobs);
    while (earlier && earlier->serial > job->serial)
        earlier = TAILQ_PREV(earlier, ulna_jobs, link);
    if (earlier)
        TAILQ_INSERT_AFTER(&lane->jobs, earlier, job, link);
    else
        TAILQ_INSERT_HEAD(&lane->jobs, job, link);
    lane->waiting++;
    lanes->waiting++;
    job->is_in_lane = true;
}

bool ulna_lanes_add(ulna_lanes *lanes, ulna_job *job)
{
    ulna_lane **link = place_of(lanes, job->slot);
    if (!*link) {
        *link = ulna_malloc(sizeof **link);
        if (!*link)
            return false;
        **link = (ulna_lane){.slot = job->slot, .spent_ns = lanes->clock_ns};
        TAILQ_INIT(&(*link)->jobs);
    }
    job->lane = *link;
    insert(lanes, job);
    return true;
}

void ulna_lanes_put_back(ulna_lanes *lanes, ulna_job *job)
{
    job->lane->running--;
    insert(lanes, job);
}

static void take_out(ulna_lanes *lanes, ulna_job *job)
{
    TAILQ_REMOVE(&job->lane->jobs, job, link);
    job->is_in_lane = false;
    job->lane->waiting--;
    job->lane->running++;
    lanes->waiting--;
}

void ulna_lanes_finish(ulna_lanes *lanes, ulna_job *job, uint64_t ns)
{
    ulna_lane *lane = job->lane;
    job->lane = NULL;
    lane->spent_ns += ns;
    if (--lane->running || lane->waiting)
        return;
    *place_of(lanes, lane->slot) = lane->next;
    ulna_free(lane);
}

void ulna_lanes_remove(ulna_lanes *lanes, ulna_job *job)
{
    take_out(lanes, job);
    ulna_lanes_finish(lanes, job, 0);
}

/* Lower goes first. The wrap puts a job without a priority after all that have one. */
static uint64_t rank_of(const ulna_job *job)
{
    return ulna_request_envelope(job->request)->priority - 1;
}

static ulna_job *best_in(const ulna_lane *lane, uint64_t look, uint64_t oldest_unread, size_t most_decoding)
{
    ulna_job *best = NULL;
    for (ulna_job *job = TAILQ_FIRST(&lane->jobs); job; job = TAILQ_NEXT(job, link)) {
        ulna_sequence *sequence = job->sequence;
        const bool must_wait =
            sequence && (sequence->is_running || sequence->last_look == look || job->serial > oldest_unread);
        if (sequence)
            sequence->last_look = look;
        if (!must_wait && job->decoding <= most_decoding && (!best || rank_of(job) < rank_of(best)))
            best = job;
    }
    return best;
}

static bool has_had_less(const ulna_lane *lane, const ulna_lane *other)
{
    return lane->running != other->running ? lane->running < other->running
                                           : lane->spent_ns < other->spent_ns;
}

ulna_job *ulna_lanes_next(ulna_lanes *lanes, uint64_t oldest_unread, size_t most_decoding)
{
    ulna_job *chosen = NULL;
    lanes->looks++;
    for (const ulna_lane *lane = lanes->first; lane; lane = lane->next) {
        ulna_job *job = !chosen || has_had_less(lane, chosen->lane)
                            ? best_in(lane, lanes->looks, oldest_unread, most_decoding)
                            : NULL;
        if (job)
            chosen = job;
    }
    return chosen;
}

void ulna_lanes_take(ulna_lanes *lanes, ulna_job *job)
{
    lanes->clock_ns = ULNA_MAX(lanes->clock_ns, job->lane->spent_ns);
    take_out(lanes, job);
}

ulna_job *ulna_lanes_least_deserving(const ulna_job *newest, const ulna_lanes *lanes)
{
    const ulna_lane *longest = newest->lane;
    for (const ulna_lane *lane = lanes->first; lane; lane = lane->next)
        if (lane->waiting > longest->waiting)
            longest = lane;
    ulna_job *worst = TAILQ_FIRST(&longest->jobs);
    for (ulna_job *job = worst; job; job = TAILQ_NEXT(job, link))
        if (rank_of(job) >= rank_of(worst))
            worst = job;
    return worst;
}

ulna_job *ulna_lanes_most_urgent(const ulna_lanes *lanes)
{
    ulna_job *urgent = NULL;
    for (const ulna_lane *lane = lanes->first; lane; lane = lane->next)
        for (ulna_job *job = TAILQ_FIRST(&lane->jobs); job; job = TAILQ_NEXT(job, link))
            if (job->deadline_ns && (!urgent || job->deadline_ns < urgent->deadline_ns))
                urgent = job;
    return urgent;
}
