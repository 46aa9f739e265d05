/* How often a line makes the same kernel of the same program, and how long that takes. Only a
 * reader knows what share of the run that is. */
#include "hazards/remade_kernels.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "file/format.h"
#include "file/names.h"
#include "hazards/hazards.h"
#include "opencl/api.h"
#include "opencl/call.h"
#include "opencl/contexts.h"
#include "opencl/kernels.h"
#include "opencl/programs.h"

#define WORTH_NOTING_NS (50 * MILLISECOND)

enum { REMEMBERED_KERNELS = 1024, MANY_TIMES = 100 };

static struct remade {
    uint64_t key, count, ns; /* the figures that are not yet in the hazard's */
    bool is_noted;
} remade[REMEMBERED_KERNELS]; /* one takes another's place, which only makes counts too low */

/* What pyopencl is yet to prepare for launching, in Python, which is most of the cost. */
static _Thread_local struct {
    uint64_t key;
    uint32_t kernels;
} unprepared;

static void count(const struct call *call, uint16_t kernel, uint64_t ended) {
    uint64_t program = program_number(call->args[0].pointer);
    unprepared.kernels = 0;
    if (!program || call->origin.expected) return;
    struct actor actor = actor_of(call);
    uint64_t line = (uint64_t)actor.line.site << 16 | actor.line.user_site;
    uint64_t key = hash_with(hash_with(0, program), line << 16 | kernel);
    struct remade *alike = &remade[key % REMEMBERED_KERNELS];
    if (alike->key != key) *alike = (struct remade){.key = key};
    alike->count++;
    alike->ns += ended - call->began;
    unprepared.key = key;
    unprepared.kernels = kernel ? 1 : *(const uint32_t *)call->args[3].pointer;
    if (!alike->is_noted && (alike->count < MANY_TIMES || alike->ns < WORTH_NOTING_NS)) return;
    actor.kernel = kernel;
    actor.api = (uint8_t)name_of(NAME_ROUTINE, signatures[call->slot].name);
    struct hazard_tally *tally = hazard_note(&(struct hazard){
        "repeated_kernel", CONFIRMED, context_newest_device(), {&actor}, .is_candidate = true});
    tally->count += alike->count - 1;
    tally->amount += alike->ns;
    *alike = (struct remade){key, .is_noted = true};
}

void before_making_kernel(struct call *call) { call->began = now_ns(); }

void before_making_kernels(struct call *call) {
    before_new_kernels(call);
    call->began = now_ns();
}

void after_making_kernel(struct call *call) {
    uint64_t ended = now_ns();
    after_new_kernel(call);
    const struct kernel *kernel = kernel_find(call->result.pointer);
    if (kernel && kernel->name) count(call, kernel->name, ended);
}

void after_making_kernels(struct call *call) {
    uint64_t ended = now_ns();
    after_new_kernels(call);
    if (call->args[2].handles) count(call, 0, ended);
}

void remade_kernels_add_preparation(uint64_t ns) {
    struct remade *alike = &remade[unprepared.key % REMEMBERED_KERNELS];
    if (!unprepared.kernels || alike->key != unprepared.key) return;
    unprepared.kernels--;
    alike->ns += ns;
}

void remade_kernels_in_child(void) { memset(remade, 0, sizeof remade); }
