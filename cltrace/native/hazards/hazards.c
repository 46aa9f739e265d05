/* Mistakes that bring no error. The first case for each cause and lines is described in the
 * dictionary, and all are counted in a table, so both outlive the ring. */
#include "hazards/hazards.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/notices.h"
#include "base/text.h"
#include "file/format.h"
#include "file/names.h"
#include "file/totals.h"
#include "file/writer.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/commands.h"
#include "opencl/released.h"
#include "process/origin.h"
#include "process/scopes.h"

enum { INDEX_SIZE = 2 * MAX_HAZARDS, ROOM_FOR_DOUBTFUL = MAX_HAZARDS * 5 / 8 };

static struct {
    struct {
        uint64_t key;
        uint16_t number;
    } index[INDEX_SIZE];
    uint16_t used;
} hazards;

struct actor actor_of(const struct call *call) {
    const struct begin_body *begin = &call->body.begin;
    return (struct actor){
        call->seq,        call->began, begin->queue, begin->kernel, line_of(&call->origin),
        .api = begin->api};
}

static uint64_t key_of(const struct hazard *hazard) {
    uint64_t key = hash_with((uintptr_t)hazard->cause, (uintptr_t)hazard->what);
    key = hash_with(key, (uint64_t)hazard->device << 8 | hazard->confidence);
    for (size_t i = 0; i < LENGTH(hazard->actors) && hazard->actors[i]; i++) {
        const struct actor *actor = hazard->actors[i];
        key = hash_with(key, (uint64_t)actor->kernel << 40 | (uint64_t)actor->api << 32 |
                                 (uint64_t)actor->line.site << 16 | actor->line.user_site);
    }
    return key;
}

static void add_line(struct text *json, const char *before, struct line line) {
    text_add(json, "%s{\"site\":%u,\"user_site\":%u", before, line.site, line.user_site);
}

static void describe(const struct hazard *hazard, struct text *json) {
    static const char *const confidences[] = {NULL, "possible", "likely", "confirmed"};
    text_add(json, ",\"cause\":\"%s\",\"confidence\":\"%s\",\"device\":%u,\"time_ns\":%" PRIu64,
             hazard->cause, confidences[hazard->confidence], hazard->device, now_ns());
    text_add(json, ",\"calls\":[");
    for (size_t i = 0; i < LENGTH(hazard->actors) && hazard->actors[i]; i++) {
        const struct actor *actor = hazard->actors[i];
        add_line(json, i ? "," : "", actor->line);
        text_add(json,
                 ",\"call\":%" PRIu64 ",\"time_ns\":%" PRIu64
                 ",\"api\":%u,\"kernel\":%u,\"queue\":%u,\"position\":%u,\"writes\":%s}",
                 actor->call, actor->time, actor->api, actor->kernel, actor->queue, actor->position,
                 actor->writes ? "true" : "false");
    }
    text_add(json, "]");
    const struct actor *later = hazard->actors[hazard->actors[1] != NULL];
    if (later) scopes_describe(later->call, json);
    const struct buffer *buffer = hazard->buffer;
    if (buffer) {
        add_line(json, ",\"made\":", buffer->made);
        text_add(json, ",\"bytes\":%" PRIu64 "},\"buffer\":%u", buffer->size, buffer->number);
    }
    if (hazard->set) {
        add_line(json, ",\"set\":", *hazard->set);
        text_add(json, "}");
    }
    if (buffer && buffer->is_released) {
        add_line(json, ",\"released\":", buffer->released);
        text_add(json, "}");
    }
    if (hazard->what) text_field(json, "what", hazard->what, MAX_NAME);
    if (hazard->argument) text_field(json, "argument", hazard->argument, MAX_NAME);
    if (hazard->type) text_field(json, "type", hazard->type, MAX_NAME);
    if (hazard->stray) text_add(json, ",\"stray\":%s", hazard->stray);
    if (hazard->add_holders) {
        text_add(json, ",\"allocations\":[");
        hazard->add_holders(hazard, json);
        text_add(json, "]");
    }
}

static bool is_doubtful(const struct hazard *hazard) {
    return hazard->confidence == POSSIBLE || hazard->is_candidate;
}

static uint16_t number_of(const struct hazard *hazard) {
    uint64_t key = key_of(hazard);
    size_t at = key % INDEX_SIZE;
    for (; hazards.index[at].number; at = (at + 1) % INDEX_SIZE)
        if (hazards.index[at].key == key) return hazards.index[at].number;
    if (is_doubtful(hazard) && hazards.used >= ROOM_FOR_DOUBTFUL) return 0;
    if (hazards.used == MAX_HAZARDS) {
        SAY_ONCE("there is no room for more than %d hazards; further ones are only counted",
                 MAX_HAZARDS);
        return 0;
    }
    struct text json = TEXT(4096);
    describe(hazard, &json);
    uint16_t number = name_define(NAME_HAZARD, &json);
    hazards.used = number ? number : MAX_HAZARDS;
    hazards.index[at].key = key;
    return hazards.index[at].number = number;
}

struct hazard_tally *hazard_note(const struct hazard *hazard) {
    static struct hazard_tally nowhere;
    if (!header) return &nowhere;
    uint16_t number = number_of(hazard);
    if (!number) {
        ++*(is_doubtful(hazard) ? &header->doubtful_lost : &header->hazards_lost);
        return &nowhere;
    }
    struct hazard_tally *tally =
        (struct hazard_tally *)writer_section(SECTION_HAZARDS) + number - 1;
    tally->last_ns = hazard->actors[1] ? hazard->actors[1]->time : now_ns();
    tally->count++;
    if (header->hazards_used < number) publish(&header->hazards_used, number);
    return tally;
}

/* The handle may by now be that of a buffer which no hook saw being made, such as one of OpenGL's.
 * So only a failure makes this more than possible, and a reader decides that. */
void hazard_of_second_release(const struct call *release) {
    const struct released *first = released_find(release->args[0].pointer);
    if (!first) return;
    struct buffer buffer = {.size = first->size,
                            .made = first->made,
                            .released = first->line,
                            .is_released = true,
                            .number = first->number};
    struct actor actor = actor_of(release);
    hazard_note(
        &(struct hazard){"double_release", POSSIBLE, first->device, {&actor}, .buffer = &buffer});
}

/* Only a reader knows the watchdog's limit. No launch can outlast it, so the longest ones tell. */
void hazard_if_cut_short(const struct command *launch) {
    uint64_t ns = launch->sampled_ns;
    if (!launch->kernel || total_at(launch->account.total)->expected) return;
    struct actor actor = {launch->call,   launch->began, launch->queue->number,
                          launch->kernel, launch->line,  .api = API_clEnqueueNDRangeKernel};
    struct hazard_tally *tally = hazard_note(&(struct hazard){
        "cut_short", LIKELY, launch->queue->device->number, {&actor}, .is_candidate = true});
    uint64_t margin = tally->amount / 12;
    if (ns + margin < tally->amount) tally->count--;
    if (ns > tally->amount + margin) tally->count = 1;
    if (ns > tally->amount) tally->amount = ns;
}
