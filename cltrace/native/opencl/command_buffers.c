/* A command buffer counts as one command. It runs on the queue that it was made for, unless the
 * call names another. */
#include "opencl/command_buffers.h"

#include <stdlib.h>

#include "base/table.h"
#include "opencl/call.h"

struct command_buffer {
    struct object object;
    void *queue;
    uint32_t references;
};

static struct table command_buffers = TABLE(256, 1 << 16, "command buffers");

static void forget(void *object) {
    table_remove(&command_buffers, object);
    free(object);
}

void command_buffers_forget(void) { table_each(&command_buffers, forget); }

/* The program may have released the queue, which the command buffer then keeps alive. */
struct queue *command_buffer_queue(const struct call *call) {
    if (call->args[0].count && call->args[1].handles)
        return queue_of(call->route, call->args[1].handles[0]);
    const struct command_buffer *found = table_find(&command_buffers, call->args[2].pointer);
    return found ? queue_find(found->queue) : NULL;
}

void after_new_command_buffer(struct call *call) {
    if (!call->args[0].count || !call->args[1].handles) return;
    void *queue = call->args[1].handles[0];
    queue_unpin(queue_of(call->route, queue));
    struct command_buffer *made = table_find(&command_buffers, call->result.pointer);
    if (made) forget(made);
    made = table_has_room(&command_buffers) ? malloc(sizeof *made) : NULL;
    if (!made) return;
    *made = (struct command_buffer){{call->result.pointer, NULL}, queue, .references = 1};
    table_add(&command_buffers, &made->object);
}

void after_retain_command_buffer(struct call *call) {
    struct command_buffer *found = table_find(&command_buffers, call->args[0].pointer);
    if (found) found->references++;
}

void before_release_command_buffer(struct call *call) {
    struct command_buffer *found = table_find(&command_buffers, call->args[0].pointer);
    if (found && !--found->references) forget(found);
}
