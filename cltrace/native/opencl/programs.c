/* Programs, known by a hash of their source or binary. */
#include "opencl/programs.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/table.h"
#include "file/format.h"
#include "file/holdings.h"
#include "file/writer.h"
#include "opencl/call.h"
#include "opencl/calls.h"
#include "process/origin.h"

struct program {
    struct object object;
    uint64_t hash, number;
    uint32_t references;
    uint16_t holding;
    bool has_includes;
};

static struct table programs = TABLE(256, 1 << 16, "programs");
static uint64_t numbered;

static void forget(void *object) {
    table_remove(&programs, object);
    holding_change(((struct program *)object)->holding, -1);
    free(object);
}

uint64_t program_hash(const void *handle) {
    const struct program *program = table_find(&programs, handle);
    return program ? program->hash : 0;
}

uint64_t program_number(const void *handle) {
    const struct program *program = table_find(&programs, handle);
    return program ? program->number : 0;
}

bool program_has_includes(const void *handle) {
    const struct program *program = table_find(&programs, handle);
    return program && program->has_includes;
}

void program_record_options(const struct call *build) {
    char text[MAX_LISTED * 8] = "";
    const char *options = build->args[3].text ? build->args[3].text : "";
    size_t size = strnlen(options, sizeof text);
    memcpy(text, options, size);
    if (options[size]) memset(text + size - 3, '.', 3);
    /* Even of none, so that a reader can tell that from an older recorder's silence. */
    writer_append_list(KIND_OPTIONS, build->seq, text, 0, size ? (size + 7) / 8 : 1);
}

void programs_forget(void) { table_each(&programs, forget); }

static void add(struct call *call, uint64_t hash, bool has_includes) {
    call_find_origin(call);
    struct program *program = table_find(&programs, call->result.pointer);
    if (program) forget(program);
    program = table_has_room(&programs) ? malloc(sizeof *program) : NULL;
    if (!program) return;
    *program = (struct program){
        {call->result.pointer, NULL}, hash, ++numbered, 1, .has_includes = has_includes};
    program->holding = holding_number(0, HELD_PROGRAMS, line_of(&call->origin));
    holding_change(program->holding, 1);
    table_add(&programs, &program->object);
}

static bool includes_a_file(const char *text, size_t size) {
    const char *end = text + size;
    for (const char *at = text; (at = memchr(at, '#', (size_t)(end - at)));) {
        for (at++; at < end && (*at == ' ' || *at == '\t');) at++;
        if (end - at >= 7 && memcmp(at, "include", 7) == 0) return true;
    }
    return false;
}

void after_program_from_source(struct call *call) {
    const size_t *sizes = call->args[3].sizes;
    uint64_t hash = 1;
    bool has_includes = false;
    for (size_t i = 0; i < call->args[1].count; i++) {
        const char *text = call->args[2].handles[i];
        size_t size = sizes && sizes[i] ? sizes[i] : strlen(text);
        hash = hash_bytes(hash, text, size);
        has_includes |= includes_a_file(text, size);
    }
    add(call, hash, has_includes);
}

void after_program_from_binary(struct call *call) {
    add(call, hash_bytes(2, call->args[4].handles[0], call->args[3].sizes[0]), false);
}

void after_program_from_il(struct call *call) {
    add(call, hash_bytes(3, call->args[1].text, call->args[2].size), false);
}

void after_retain_program(struct call *call) {
    struct program *program = table_find(&programs, call->args[0].pointer);
    if (program) program->references++;
}

void before_release_program(struct call *call) {
    struct program *program = table_find(&programs, call->args[0].pointer);
    if (program && !--program->references) forget(program);
}
