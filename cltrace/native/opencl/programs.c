/* Programs, known by a hash of their source or binary. */
#include "opencl/programs.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/table.h"
#include "file/format.h"
#include "file/holdings.h"
#include "opencl/call.h"
#include "opencl/calls.h"
#include "process/origin.h"

struct program {
    struct object object;
    uint64_t hash;
    uint32_t references;
    uint16_t holding;
};

static struct table programs = TABLE(256, 1 << 16, "programs");

static void forget(void *object) {
    table_remove(&programs, object);
    holding_change(((struct program *)object)->holding, -1);
    free(object);
}

uint64_t program_hash(const void *handle) {
    const struct program *program = table_find(&programs, handle);
    return program ? program->hash : 0;
}

void programs_forget(void) { table_each(&programs, forget); }

static void add(struct call *call, uint64_t hash) {
    call_find_origin(call);
    struct program *program = table_find(&programs, call->result.pointer);
    if (program) forget(program);
    program = table_has_room(&programs) ? malloc(sizeof *program) : NULL;
    if (!program) return;
    *program = (struct program){{call->result.pointer, NULL}, hash, .references = 1};
    program->holding = holding_number(0, HELD_PROGRAMS, line_of(&call->origin));
    holding_change(program->holding, 1);
    table_add(&programs, &program->object);
}

void after_program_from_source(struct call *call) {
    const size_t *sizes = call->args[3].sizes;
    uint64_t hash = 1;
    for (size_t i = 0; i < call->args[1].count; i++) {
        const char *text = call->args[2].handles[i];
        hash = hash_bytes(hash, text, sizes && sizes[i] ? sizes[i] : strlen(text));
    }
    add(call, hash);
}

void after_program_from_binary(struct call *call) {
    add(call, hash_bytes(2, call->args[4].handles[0], call->args[3].sizes[0]));
}

void after_program_from_il(struct call *call) {
    add(call, hash_bytes(3, call->args[1].text, call->args[2].size));
}

void after_retain_program(struct call *call) {
    struct program *program = table_find(&programs, call->args[0].pointer);
    if (program) program->references++;
}

void before_release_program(struct call *call) {
    struct program *program = table_find(&programs, call->args[0].pointer);
    if (program && !--program->references) forget(program);
}
