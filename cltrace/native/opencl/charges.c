/* Charges calls and their time to two tables, which so agree: the totals, by kernel and size, and
 * the costs, by job and line. A launch outside any job has a cost only if it is its kernel's first.
 */
#include "opencl/charges.h"

#include <string.h>

#include "file/costs.h"
#include "file/format.h"
#include "file/names.h"
#include "file/totals.h"
#include "file/writer.h"
#include "opencl/commands.h"
#include "opencl/devices.h"
#include "opencl/sampler.h"
#include "process/load.h"

/* A sample that comes later than this says little about the time before it. */
#define LONGEST_GUESS_NS (2 * SAMPLE_NS)

static struct {
    bool has_launched;
    struct recent_launch {
        uint32_t subject;
        uint16_t cost;
    } recent[64];
    uint8_t launched[(UINT16_MAX + 1) / 8]; /* a bit for each kernel's name */
} charges;

void charges_in_child(void) {
    if (charges.has_launched) memset(&charges, 0, sizeof charges);
}

bool charges_are_for_start_up(void) { return !charges.has_launched; }

RARE static bool is_first_launch(uint16_t kernel) {
    if (!charges.has_launched) load_note_first_launch();
    charges.has_launched = true;
    uint8_t bit = (uint8_t)(1U << kernel % 8);
    bool is_first = !(charges.launched[kernel / 8] & bit);
    charges.launched[kernel / 8] |= bit;
    return is_first;
}

static bool has_cost(uint8_t api) {
    return (api != API_OTHER && api <= API_clLinkProgram && api != API_clFlush) ||
           (api >= API_clEnqueueMemcpyINTEL && api <= API_clEnqueueCommandBufferKHR);
}

__attribute__((noinline)) static void charge_cost(struct call *call, bool is_first) {
    const struct begin_body *begin = &call->body.begin;
    struct cost_key key = {call->origin.job_row, begin->api, .kernel_or_site = begin->kernel};
    key.flags = (is_first ? COST_FIRST_LAUNCH : 0) |
                (call->origin.is_first_run ? COST_FIRST_RUN : 0) |
                (charges.has_launched ? 0 : COST_START_UP);
    if (begin->api != API_clEnqueueNDRangeKernel) {
        if (!has_cost(begin->api) || begin->flags & CALL_BY_RECORDER) return;
        key.kernel_or_site = begin->site;
        key.user_site = begin->user_site;
    }
    call->cost = cost_number(key);
    struct cost *cost = cost_at(call->cost);
    uint64_t size = begin->api == API_clEnqueueNDRangeKernel ? 0 : begin->bytes;
    if (!cost->calls || size < cost->smallest) cost->smallest = size;
    if (size > cost->largest) cost->largest = size;
    cost->calls++;
    cost->waits += begin->flags & CALL_BLOCKING;
}

/* Loops repeat their launches. Their sizes are left to the totals. */
static void charge_launch_in_job(struct call *call) {
    uint16_t kernel = call->body.begin.kernel;
    const struct origin *origin = &call->origin;
    uint32_t subject =
        (uint32_t)kernel << 16 | (uint32_t)origin->is_first_run << 8 | origin->job_row;
    struct recent_launch *recent = &charges.recent[kernel % LENGTH(charges.recent)];
    if (recent->subject == subject) {
        call->cost = recent->cost;
        cost_at(call->cost)->calls++;
        return;
    }
    charge_cost(call, false);
    *recent = (struct recent_launch){subject, call->cost};
}

void charge_call(struct call *call, bool is_new_total) {
    const struct begin_body *begin = &call->body.begin;
    if (begin->api != API_clEnqueueNDRangeKernel)
        charge_cost(call, false);
    else if (is_new_total && is_first_launch(begin->kernel))
        charge_cost(call, true);
    else if (call->origin.job_row)
        charge_launch_in_job(call);
}

void charge_return(const struct call *call, bool succeeded, uint64_t host_ns) {
    if (!call->cost) return;
    struct cost *cost = cost_at(call->cost);
    cost->host_ns += host_ns;
    if (succeeded) cost->bytes += call->body.begin.bytes;
}

static void add_time(struct account account, uint64_t samples, uint64_t sampled_ns,
                     uint64_t device_ns) {
    struct total *total = total_at(account.total);
    total->samples += samples;
    total->sampled_ns += sampled_ns;
    total->device_ns += device_ns;
    if (!account.cost) return;
    struct cost *cost = cost_at(account.cost);
    cost->samples += samples;
    cost->sampled_ns += sampled_ns;
    cost->device_ns += device_ns;
}

uint64_t charge_sample(struct queue *queue, uint64_t elapsed_ns, uint64_t call,
                       struct account account, uint8_t staging_percent) {
    if (call != queue->sampled_call) {
        if (elapsed_ns > LONGEST_GUESS_NS) elapsed_ns = LONGEST_GUESS_NS;
        elapsed_ns -= elapsed_ns * staging_percent / 100;
    }
    queue->sampled_call = call;
    add_time(account, 1, queue->is_timed ? 0 : elapsed_ns, 0);
    return elapsed_ns;
}

/* The driver has taken the command, and does not run it yet: it may be compiling it. */
void charge_preparation(const struct command *command, uint64_t elapsed_ns) {
    struct cost *cost = cost_at(command->account.cost);
    if (cost->key.flags & COST_FIRST_LAUNCH) cost->host_ns += elapsed_ns;
}

/* Some drivers make their times up. */
static bool can_be_true(const uint64_t times[4], uint64_t seen_after_ns) {
    uint64_t queued = times[0], started = times[2], ended = times[3];
    return queued <= started && started <= ended && ended - queued >= 100 && ended - started > 1 &&
           ended - started <= seen_after_ns + seen_after_ns / 8 + MILLISECOND;
}

static uint64_t squared_us(uint64_t ns) {
    double us = (double)ns / 1000;
    return us < UINT32_MAX ? (uint64_t)(us * us + 0.5) : 0;
}

/* On a queue with device times, a command's samples count only if those turn out false. */
void charge_device_times(struct command *command, const uint64_t times[4], uint64_t now) {
    struct total *total = total_at(command->account.total);
    if (!can_be_true(times, now - command->began)) {
        header->false_times += total->bytes || command->kernel; /* a marker does take no time */
        return;
    }
    union body body = {{0}};
    body.times = (struct times_body){KIND_TIMES, {0}, times[0], times[1], times[2], times[3]};
    writer_append(0, command->call, &body);
    add_time(command->account, 0, 0, times[3] - times[2]);
    total->squared_us += squared_us(times[3] - times[2]);
    command->sampled_ns = 0;
}

void charge_ending(const struct command *command) {
    if (!command->sampled_ns) return;
    if (command->queue->is_timed) add_time(command->account, 0, command->sampled_ns, 0);
    total_at(command->account.total)->squared_us += squared_us(command->sampled_ns);
}

static uint64_t less(uint64_t count, uint64_t taken) { return taken < count ? count - taken : 0; }

void charges_leave_out_compiling(struct command *head, const struct pocl_load *load) {
    struct device *device = head->queue->device;
    if (load->count <= device->libraries_loaded) return;
    device->libraries_loaded = load->count;
    if (!*load->kernel || load->address == device->newest_kernel) return;
    device->newest_kernel = load->address;
    if (head->is_retired || !head->sampled_ns || head->queue->is_timed) return;
    if (head->kernel != name_of(NAME_KERNEL, load->kernel)) return;
    uint64_t ns = head->sampled_ns;
    head->sampled_ns = 0;
    struct total *total = total_at(head->account.total);
    total->samples = less(total->samples, ns / SAMPLE_NS);
    total->sampled_ns -= ns;
    if (!head->account.cost) return;
    struct cost *cost = cost_at(head->account.cost);
    cost->samples = less(cost->samples, ns / SAMPLE_NS);
    cost->sampled_ns -= ns;
    cost->host_ns += ns;
}
