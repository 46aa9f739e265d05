#pragma once

#include "base/table.h"
#include "file/names.h"
#include "opencl/api.h"
#include "opencl/contexts.h"
#include "opencl/routes.h"
#include "process/origin.h"

struct access_entry;
struct history;
struct typing;

#define SEVERAL_WRITERS UINT32_MAX

/* OpenCL's cl_image_desc. */
struct image_description {
    uint32_t type;
    size_t width, height, depth, layers, pitches[2];
    uint32_t levels, samples;
    void *parent;
};

struct buffer {
    struct object object;
    struct buffer *parent;
    struct context *context;
    uint64_t size, handed_out, offset; /* the last is in its parent */
    struct access_entry *accesses;
    uint32_t writer;   /* 0 for none so far; or the one kernel and argument */
    uint32_t mentions; /* by kernels' arguments, which keep only this description */
    struct line made, released;
    uint8_t access_count, access_room;
    bool is_svm, is_made_in_sight, is_released;
    bool is_usm; /* Intel's, which is otherwise taken as SVM */
    uint32_t number, references, pins, element_size;
    uint16_t holding;
    uint8_t access;
    bool is_view, is_pooled; /* a view has no memory of its own */
    bool uses_host_memory;
    bool is_written_unseen; /* or may be, by the host */
    bool uses_slack;        /* the program writes more of a pool's block than it asked for */
    uint64_t writes;        /* by commands, so far */
    struct typing *typing;
    struct history *history;
};
struct buffer *buffer_of(const struct route *route, void *handle); /* may unlock */
void buffer_unmention(struct buffer *buffer);
struct buffer *buffer_find(const void *handle);
struct buffer *svm_find(const void *address);
void svm_each(void (*visit)(void *buffer));
void svm_free(struct buffer *buffer);
struct buffer *buffer_if_handle(const struct route *route, void *value); /* may unlock */
void buffer_made_earlier(void *handle);
void buffer_hand_out(struct buffer *buffer, uint64_t size, const struct origin *origin);
void buffer_take_back(struct buffer *buffer);
uint32_t buffers_numbered(void); /* so far */
void buffers_forget(void);
void buffers_note_explicit_release(bool is_explicit); /* unlocked; by pyopencl's caller */
bool buffers_are_released_explicitly(void);

step before_new_buffer, before_new_sub_buffer, before_new_image, before_new_pipe, after_new_buffer;
step after_retain_buffer, before_release_buffer, after_new_svm, before_free_svm;
