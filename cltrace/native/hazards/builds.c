/* How often each program is built. */
#include "hazards/builds.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "file/format.h"
#include "hazards/hazards.h"
#include "opencl/call.h"
#include "opencl/programs.h"

enum { REMEMBERED_BUILDS = 2048, MANY_BUILDS = 10 };

static struct builds {
    uint64_t key, count, ns;
} builds[REMEMBERED_BUILDS]; /* one takes another's place, which only makes counts too low */

static struct builds counted(uint64_t key, uint64_t ns) {
    struct builds *alike = &builds[key % REMEMBERED_BUILDS];
    if (alike->key != key) *alike = (struct builds){.key = key};
    alike->count++;
    alike->ns += ns;
    return *alike;
}

void after_build(struct call *call) {
    uint64_t program = program_hash(call->args[0].pointer);
    if (!program || call->origin.expected) return;
    const struct begin_body *begin = &call->body.begin;
    const char *options = call->args[3].text ? call->args[3].text : "";
    uint64_t key = hash_bytes(program, options, strlen(options)), ns = now_ns() - call->began;
    key = hash_with(key, call->args[2].handles ? (uintptr_t)call->args[2].handles[0] : 0);
    struct builds alike = counted(hash_with(key, begin->context), ns);
    /* Each context needs its own, and a test suite makes many. */
    bool is_new_context = alike.count == 1;
    if (is_new_context) alike = counted(hash_with(key, UINT64_MAX - begin->device), ns);
    if (alike.count < MANY_BUILDS) return;
    struct actor actor = actor_of(call);
    /* No file is read here, so a header may have changed between the builds. */
    bool includes = program_has_includes(call->args[0].pointer) || strstr(options, "-include");
    struct hazard_tally *tally =
        hazard_note(&(struct hazard){"repeated_build",
                                     is_new_context || includes ? POSSIBLE : CONFIRMED,
                                     begin->device,
                                     {&actor},
                                     .what = includes && !is_new_context ? "includes" : NULL});
    tally->count += alike.count == MANY_BUILDS ? MANY_BUILDS - 1 : 0;
    tally->amount += alike.count == MANY_BUILDS ? alike.ns : ns;
}

void builds_in_child(void) { memset(builds, 0, sizeof builds); }
