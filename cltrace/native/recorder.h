/* What the recorder's parts share.
 *
 * One lock guards all state. A function expects it held unless it says "unlocked". One that says
 * "may unlock" lets go of it around the driver: no pointer survives that unless it is pinned. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "format.h"
#include "opencl.h"

#define EXPORTED __attribute__((visibility("default")))
#define RARE __attribute__((noinline, cold)) /* in a launch; see hooks.c */
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

enum { MAX_NAME = 200, MAX_PATH = 400, MAX_STACK = 30, MAX_ROUTES = 8, MAX_HAZARDS = 256 };
enum { MAX_ARGUMENTS = 1024 };

/* For memory that is about to be written. */
static inline void prefetch(const void *start, size_t size) {
    for (size_t at = 0; at < size; at += 64) __builtin_prefetch((const char *)start + at, 1);
}

/* text.c: needs no lock. */

struct text {
    char *data;
    size_t room, used; /* what does not fit is cut, and `used` is then `room` */
};
#define TEXT(room) {(char[room]){0}, room, 0}
void text_add(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Adds `,"key":"value"`, with at most `most` bytes of the value. */
void text_field(struct text *text, const char *key, const char *value, size_t most);
void text_hex(struct text *text, const void *bytes, size_t size);
RARE void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define SAY_ONCE(...)                                                                              \
    do {                                                                                           \
        static atomic_bool is_said;                                                                \
        if (!atomic_exchange(&is_said, true)) say(__VA_ARGS__);                                    \
    } while (0)
const char *base_name(const char *path);
bool starts_with(const char *text, const char *start);
bool ends_with(const char *text, const char *end);
/* How many bytes at that end are the same. */
size_t same_start(const char *left, const char *right, size_t size);
size_t same_end(const char *left, const char *right, size_t size);
/* Of a file of the kernel's, which answers at once. Gives how many bytes it read. */
size_t read_start(const char *path, void *start, size_t room);
bool setting_is_on(const char *variable);
double setting_number(const char *variable, double fallback);

/* process.c */

struct recorder {
    pthread_mutex_t lock;
    atomic_bool enabled; /* else hooks only pass calls on */
    atomic_bool exiting; /* drivers may be tearing down: the recorder calls them no more */
    atomic_bool pyopencl_reports_errors;
    atomic_uint sight;
    atomic_uint holding_libc_locks; /* threads that hold a lock which a forked child would need */
    _Atomic pid_t pid;              /* whose the recording is */
    bool is_chosen; /* tracing has been turned on or off, so a new layer leaves it as it is */
    bool device_timing, pinpoint;
    bool has_let_go_of_work; /* of commands that may still be running */
    atomic_bool debugs;      /* for good: the program's buffers have guard zones from then on */
    double stall_seconds;
    uint64_t trend_window_ns;
};
extern struct recorder recorder;

/* Where a call comes from. */
struct origin {
    uint16_t site, user_site, job, stall_limit;
    bool expected, holds_gil;
    uint32_t scope;
    double job_size;
    uint8_t trace_id[16], span_id[8];
};

struct line {
    uint16_t site, user_site;
};
static inline struct line line_of(const struct origin *origin) {
    return origin ? (struct line){origin->site, origin->user_site} : (struct line){0};
}

/* See ordering.c. */
enum { STRANDS = 16 };
struct clock {
    size_t width; /* further strands read as 0 */
    uint64_t at[STRANDS];
};
struct stamp {
    uint64_t number : 56, strand : 8;
};

struct thread {
    uint32_t id;
    const struct route *forwarding_route; /* of the call that is on its way to the driver */
    enum slot forwarding_slot;
    bool is_parked, has_held_failure, releases_explicitly, watches_exit;
    bool must_not_wait;   /* it is in a driver's callback, or is checking a launch already */
    struct origin parked; /* as it was when the thread let go of the GIL */
    const void *array;    /* the memory that pyopencl last asked NumPy for, under CLTRACE_DEBUG */
    const struct type *array_type;
    uint32_t scope, scope_epoch;
    uint16_t job, item_size;
    uint64_t scoped_call; /* the latest that was made within `scope` */
    char item[MAX_ITEM];
};
extern _Thread_local struct thread this_thread;

RARE void lock_when_free(void);
static inline void lock(void) {
    if (pthread_mutex_trylock(&recorder.lock)) lock_when_free();
}
static inline void unlock(void) { pthread_mutex_unlock(&recorder.lock); }
uint64_t clock_ns(clockid_t clock);
uint64_t now_ns(void);
uint32_t thread_id(void);
void process_enable(void);
void process_disable(void);
void process_uses_opencl(void);
bool process_records(void); /* opens the recording if need be; may unlock */
void process_end(enum ending ending, uint64_t code); /* may unlock */
void process_leave_driver(void);                     /* may unlock */
void process_renew_exit_handler(void);               /* may unlock */
struct dl_phdr_info;
/* Unlocked. */
void process_list_libraries(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data);

/* owner.c */

void owner_describe(struct text *json);

/* signals.c */

RARE void signals_watch(void);
void signals_watch_past_compiler(void); /* unlocked */
void signals_unwatch(void);

/* folder.c */

int folder_prepare(char *path, size_t room); /* 0, or the error */
int folder_make(char *path); /* safe in a signal handler; `path` ends up as it was */
void folder_for_capsules(const char *of_recordings, char *path, size_t room);

/* writer.c */

extern _Atomic(struct header *) header; /* NULL while there is no recording */
int writer_open(const char *folder, const struct text *identity);
void writer_restore_if_deleted(void);
/* Unlocked, in a signal handler. Gives the header of the copy that it leaves, or NULL. */
struct header *writer_leave_copy_if_deleted(void);
void writer_close(void);
void writer_give_back_space(void);
void writer_touch(void);
void *writer_section(enum section section);
uint64_t writer_head(void);
uint64_t writer_slots(void);
uint64_t writer_append(uint64_t time, uint64_t call, const union body *body);
void writer_append_list(enum kind kind, uint64_t call, const void *values, size_t first,
                        size_t end);
bool writer_read_back(uint64_t seq, struct record *record);
void writer_map_ahead(void); /* may unlock */
void writer_beat(void);
uint32_t writer_note(const struct text *json);
void writer_keep_history(uint32_t note);
/* Readers look at any moment, so a count is stored after what it counts. */
static inline void publish(uint64_t *cell, uint64_t value) {
    __atomic_store_n(cell, value, __ATOMIC_RELEASE);
}

/* names.c: 0 stands for a name that had no room. */

enum name_kind {
    NAME_KERNEL,
    NAME_SITE,
    NAME_JOB,
    NAME_DEVICE,
    NAME_ROUTINE,
    NAME_LIBRARY,
    NAME_HAZARD
};
enum { DICTIONARY_SIZE = 1 << 20 };
RARE uint16_t name_define(enum name_kind kind, const struct text *fields);
RARE uint16_t name_of(enum name_kind kind, const char *name);
uint16_t name_unseen_caller(const char *name, const char *reason);
/* Adds `,"key":` and the name's entry, if it has one. */
void name_quote(struct text *json, const char *key, enum name_kind kind, uint16_t number);
void name_seen_caller(uint16_t number);
bool names_have_unseen_callers(void);
void names_publish(void);

/* totals.c */

enum { MAX_TOTALS = 8192, MAX_COUNTERS = 1024 };
uint16_t total_number(const struct begin_body *call);
struct total *total_at(uint16_t number);
void totals_count_error(uint8_t device, uint8_t api, bool expected, int32_t code);
void totals_forget(void);

/* holdings.c */

enum { MAX_HOLDINGS = 4096, ANY_DEVICE = MAX_DEVICES };
uint64_t holdings_alive(enum held kind);
void holdings_add_top(uint8_t device, enum held kind, struct text *json);
RARE uint16_t holding_number(uint8_t device, enum held kind, const struct origin *origin);
void holding_change(uint16_t number, int count);
void holding_change_bytes(uint16_t number, int count, uint64_t bytes, bool is_pooled);
void memory_change(uint8_t device, int64_t live, int64_t pool_held);
struct memory_figures memory_of(uint8_t device);
void holdings_describe(uint8_t device, struct text *json);
void holdings_publish(void);

/* routes.c */

/* One way from a caller to the driver: a loader's table, or what a library's imports led to. */
struct route {
    void *next[SLOT_COUNT];
    bool is_layer, is_pyopencl;
    unsigned index;
};
struct route *route_for_imports(void *const functions[SLOT_COUNT], bool is_pyopencl);
struct route *route_at(unsigned index);
struct route *route_of_pyopencl(void);
enum loader_news { LOADER_IS_LOADED, LOADER_IS_IMPORTED, LOADER_OPENED_BY_NAME, LOADER_TOOK_LAYER };
void loader_note(const Dl_info *library, enum loader_news news);
bool loader_has_layer(const Dl_info *library);
void *route_past_echo(unsigned index, enum slot slot);
word route_forward(const struct route *route, enum slot slot, size_t count, const word *args);
/* The same, with CLTRACE_DEBUG's guard zones in between. */
word route_as_program(const struct route *route, enum slot slot, size_t count, word *args);
/* These may unlock. An answer that the driver refuses is false, 0 or NULL. */
RARE bool ask(const struct route *route, enum slot slot, void *object, void *device, uint32_t name,
              size_t size, void *answer);
RARE word ask_word(const struct route *route, enum slot slot, void *object, uint32_t name);
/* The caller frees the answer, which ends in a word of zeros. */
RARE void *ask_all(const struct route *route, enum slot slot, void *object, void *device,
                   uint32_t name);

/* imports.c: unlocked. */

enum discovery { JUST_LOADED, FOUND_LATE };
RARE void imports_rebind(enum discovery discovery);
void imports_review(void);
void imports_in_child(void);

/* table.c */

struct object {
    void *handle;
    struct object *next;
};
struct table {
    struct object **buckets;
    size_t bucket_count, count, limit;
    const char *what;
    bool said_full;
};
#define TABLE(buckets, limit, what) {(struct object *[buckets]){0}, buckets, 0, limit, what, false}
size_t hash_of(uint64_t key);
uint64_t hash_with(uint64_t hash, uint64_t value);
uint64_t hash_bytes(uint64_t hash, const void *data, size_t size);
/* These need no lock. A new handle's bucket is rarely in the cache. */
void table_prefetch(const struct table *table, const void *handle);
void commands_prefetch(const void *event);
void event_prefetch(const void *handle);
void *table_find(const struct table *table, const void *handle);
bool table_has_room(struct table *table);
void table_add(struct table *table, struct object *object);
void table_remove(struct table *table, struct object *object);
/* `visit` may remove the object that it is given, but must not unlock. */
void table_each(const struct table *table, void (*visit)(void *object));

/* devices.c */

struct device {
    void *handle;
    uint8_t number;
    bool is_cpu;
    bool errors_are_sticky; /* a complete command shows that those before it were fine */
    bool queries_flush;
    bool reports_running;
    uint64_t libraries_loaded; /* as pocl.c last found them */
    uintptr_t newest_kernel;
    double link_rate; /* in bytes a nanosecond; 0 unless its driver is known to stage transfers */
    char pci[40];
};
RARE struct device *device_of(const struct route *route, void *handle); /* may unlock */

/* contexts.c. An object stays while the program has references to it, or the recorder pins. */

struct context {
    struct object object;
    uint32_t number, references, pins;
    int32_t dead; /* the code that showed it; its events are then never asked again */
    uint16_t holding;
    uint8_t device;
    bool is_inherited;
};

struct queue {
    struct object object;
    struct context *context;
    struct device *device;
    const struct route *route;
    uint32_t number, references, pins;
    uint8_t flags;
    bool is_timed, is_active, head_is_held, program_takes_spent;
    uint16_t holding;
    uint8_t strand;
    /* The rest belongs to commands.c, polling.c and ordering.c. */
    struct queue *next_active;
    struct command *oldest, *newest, *spent;
    uint64_t gates;            /* unset user events that some command here waits for */
    uint64_t flushed;          /* calls before this one have been flushed by the program */
    uint64_t head_started;     /* the oldest command was not running before this */
    uint64_t looked;           /* when it was last seen unfinished */
    uint64_t reported;         /* when that was last written down */
    uint32_t enqueues, due;    /* the second counts releases of spent events */
    uint64_t sampled_call;     /* what was running at the last sample */
    struct clock all, barrier; /* of every command so far, and of those that new ones wait for */
};

/* Both may unlock, and give a pinned object, or NULL. */
struct context *context_of(const struct route *route, void *handle);
struct queue *queue_of(const struct route *route, void *handle);
struct queue *queue_find(const void *handle);
struct context *context_newest(void);
uint8_t context_newest_device(void);
void context_unpin(struct context *context);
void queue_unpin(struct queue *queue);
void contexts_forget(void);
void contexts_in_child(void);

/* calls.c */

/* Room for what only some calls have. It is not cleared beforehand. */
struct extras {
    struct use uses[MAX_LISTED];
    uint64_t sizes[MAX_LISTED];
    uint64_t queue_properties[32];
    uint32_t kernel_count;
    int32_t own_error;
    void *own_event;
    struct clock clock; /* what has ended once its command, or its wait, has */
};

struct call {
    union body body; /* its BEGIN record's, filled in step by step */
    struct route *route;
    enum slot slot;
    word *args, result;
    struct extras *extras;
    struct origin origin;
    struct queue *queue; /* both are pinned */
    struct context *context;
    void **waits, **event;
    uint32_t wait_count, element_size;
    uint64_t gates;
    uint64_t seq, began;
    uint64_t awaited; /* a call on its queue that has ended if this one succeeds */
    struct open_call *open;
    struct check *check; /* of a launch, under CLTRACE_DEBUG */
    struct stamp stamp;
    void *to_free_on_failure;
    uint64_t made; /* the handle that its END record gives */
    uint8_t staging_percent;
    bool is_retry, is_untracked;
    bool changes_memory; /* its END record gives the device's figures */
};

/* Events of a wait list that the command's own queue does not order. */
struct blockers {
    void *events[3];
};

/* A call that is in the driver. */
struct open_call {
    uint64_t call, copy, sampled_ns;
    uint64_t gates, began, reported;
    struct blockers blockers;
    struct queue *transferring; /* set for a blocking transfer, which has no event yet */
    uint16_t total;
    uint8_t staging_percent;
    bool is_blocking;
};

void call_on_queue(struct call *call, struct queue *queue);
void call_in_context(struct call *call, struct context *context);
void call_use(struct call *call, struct use use, uint64_t offset, uint64_t size);
void call_find_origin(struct call *call); /* for one that is not recorded; may unlock */
void calls_open_gate(uint64_t gate);
void calls_report_held_back(uint64_t now);
void call_begin(struct call *call);
/* Gives the time that was sampled while it was open, and is yet to be counted. */
uint64_t call_end(struct call *call, enum outcome outcome, int32_t code, uint64_t time);
void call_unpin(struct call *call);
struct open_call *calls_transferring_on(const struct queue *queue);
bool calls_are_blocking(void);
bool call_carry(uint64_t call, uint64_t *copy, uint64_t older_than);
void calls_carry_recent(void);
bool calls_are_open(void);
void calls_in_child(void);

/* buffers.c */

#define SEVERAL_WRITERS UINT32_MAX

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
    uint32_t number, references, pins, element_size;
    uint16_t holding;
    uint8_t access;
    bool is_view, is_pooled; /* a view has no memory of its own */
    bool uses_host_memory;
    bool is_written_unseen; /* or may be, by the host */
    bool uses_slack;        /* the program writes more of a pool's block than it asked for */
    uint64_t writes;        /* by commands, so far */
    struct typing *typing;
};
struct buffer *buffer_of(const struct route *route, void *handle); /* may unlock */
void buffer_unmention(struct buffer *buffer);
struct buffer *buffer_find(const void *handle);
struct buffer *svm_find(const void *address);
void svm_free(struct buffer *buffer);
struct buffer *buffer_if_handle(const struct route *route, void *value); /* may unlock */
void buffer_made_earlier(void *handle);
void buffer_hand_out(struct buffer *buffer, uint64_t size, const struct origin *origin);
void buffer_take_back(struct buffer *buffer);
void buffers_forget(void);

/* kernels.c */

struct argument {
    struct use use;
    uint64_t size;         /* of a buffer, or with no buffer of local memory; 0 for a scalar */
    struct buffer *buffer; /* one mention */
    struct line set;
    bool is_followed_by_offset; /* or so it looks, as with a slice of pyopencl's Array */
};

struct kernel {
    struct object object;
    uint32_t references, argument_count;
    uint16_t name, holding;
    struct argument *arguments;
    struct scalar *scalars;
    uint32_t scalar_count;
};
struct kernel *kernel_find(const void *handle);
void kernel_describe(struct call *call, void *handle); /* may unlock */
void kernels_forget(void);
bool argument_is_settled(const word *args); /* unlocked; of clSetKernelArg */
void arguments_unsettle(void);              /* a buffer's handle or size means something new */

/* commands.c */

/* A command whose event the recorder holds; or, with no queue, an unset user event. It is retired
 * once its final status is written, and spent once no poll has it pinned either. */
struct command {
    struct object object; /* its event */
    struct queue *queue;
    struct command *earlier, *later;
    uint64_t call, copy, began, gates, sampled_ns;
    uint64_t returned; /* the ring's head when its call returned */
    struct blockers blockers;
    uint16_t total, kernel, pins;
    struct line line;
    uint8_t staging_percent;
    bool is_retired;
};
bool commands_can_track(const struct queue *queue);
uint64_t commands_gates(const struct call *call);
bool commands_track(struct call *call, void *event, uint64_t sampled_ns, bool holds_event);
struct blockers blockers_of(const struct call *call);
bool blockers_hold_back(const struct blockers *blockers, uint64_t call);
void command_retire(struct command *command);
void command_unpin(struct command *command);
enum { MAX_DUE = 8 };
size_t queue_take_due(const struct call *call, void *events[MAX_DUE]);
void events_release(const struct route *route, void **events, size_t count); /* unlocked */
void queue_release_spent(struct queue *queue);                               /* may unlock */
void commands_release_spent(bool even_if_taken);                             /* may unlock */
size_t queues_unfinished(void);
void queue_activate(struct queue *queue);
size_t queues_pin_active(struct queue **queues, size_t room);
bool command_is_unfinished(const void *event);
const struct command *user_event_of(uint64_t gates); /* one of them, or NULL */
bool user_events_are_unset(void);
bool commands_are_held_back(void); /* by one of those */
bool user_event_has_failed(void);
void commands_carry(uint64_t older_than);
void commands_forget(void);
void commands_in_child(void);

/* events.c */

struct event {
    struct object object;
    void *queue;
    uint32_t references;
    struct line line;
    bool is_awaited;
    uint64_t array_size, array, time; /* of the host's memory that it keeps alive */
    struct clock clock;
};
struct hazard;
void event_add(const struct call *call, void *handle);
struct event *event_find(const void *handle);
void event_unpin_array(struct event *event);
uint64_t events_alive(void);
void events_add_holders(const struct hazard *hazard, struct text *json);
void events_forget(void);

/* programs.c */

void programs_forget(void);
void programs_in_child(void);

/* ordering.c */

void clock_copy(struct clock *to, const struct clock *from);
void order_begin(struct call *call);
void order_end(const struct call *call, int32_t code);
bool order_has_ended(struct stamp stamp);
bool order_precedes(struct stamp stamp, const struct clock *clock);
void order_forget(void); /* takes all commands so far to have ended */

/* accesses.c */

/* What a launch did with one of its arguments. */
struct effect {
    bool is_const, is_known;
    uint64_t start, end, bytes; /* of what it changed, if that is known; `bytes` in whole words */
};
/* `effects` is NULL, or has one for each of the launch's arguments. */
void accesses_check(const struct call *call, const struct clock *clock, struct stamp stamp,
                    const struct effect *effects);
/* It changes whenever the contents may have. 0 if they may at any time. */
uint64_t accesses_version(const struct buffer *buffer);
void accesses_lose_sight(void);

/* hazards.c */

enum confidence { POSSIBLE = 1, LIKELY, CONFIRMED };
/* A call that has a part in a hazard. */
struct actor {
    uint64_t call, time;
    uint32_t queue;
    uint16_t kernel;
    struct line line;
    uint8_t api, position;
    bool writes;
};
struct hazard {
    const char *cause; /* this and `what` are known by their addresses */
    enum confidence confidence;
    uint8_t device;
    const struct actor *actors[2];
    const struct buffer *buffer;
    const struct line *set; /* where it was given to a kernel, if it has been released */
    const char *what;
    const char *argument, *type; /* as the kernel's source has them */
    void (*add_holders)(const struct hazard *hazard, struct text *json);
    bool is_candidate; /* a reader decides */
};
struct actor actor_of(const struct call *call);
/* Counts one more case. The caller may change the figures that it gets. */
RARE struct hazard_tally *hazard_note(const struct hazard *hazard);
void hazard_if_cut_short(const struct command *launch);

/* trends.c */

void trends_look(uint64_t now);
void trends_forget(void);

/* polling.c: all may unlock. */

enum { MAX_POLLED_QUEUES = 256 };
struct poll {
    uint8_t flags;       /* for the statuses that it writes */
    uint64_t elapsed_ns; /* for a sample, the time that it stands for; else 0 */
    uint64_t proven;     /* a call that has just been waited for, with success */
    bool saw_work;
    uint64_t failed_call; /* the first one */
    int32_t failed_code;
};
void poll_queue(struct queue *queue, struct poll *poll);
void poll_and_report(struct queue *queue, struct poll *poll);
RARE void poll_after_wait(const struct call *call);
void poll_all(void);
void queue_let_go(struct queue *queue);

/* pocl.c */

struct pocl_load {
    uint64_t before, count; /* of the process's libraries; nothing is found if they are equal */
    uintptr_t address;
    char kernel[MAX_NAME + 1];
};
void pocl_find_newest_kernel(struct pocl_load *load);

/* threads.c: needs no lock. */

struct timespec as_timespec(uint64_t ns);
/* Makes `woken` a condition on the monotonic clock. Gives 0, or the error. */
int thread_start(void *(*run)(void *), pthread_cond_t *woken);

/* stops.c */

void stops_watch(void);
void stops_unwatch(void);
void stops_expect_driver(void);
uint64_t stops_look(void); /* gives the time; any stop before it is then on record */
uint64_t stops_resumed_at(void);
void stops_in_child(void);

/* probes.c */

RARE void probe_missed(const struct origin *origin);
bool probes_have_failed(void);
void probes_report(void); /* may unlock */
void probes_forget_misses(void);

/* sampler.c */

#define SAMPLE_NS MILLISECOND
RARE void sampler_start(void);
void sampler_wake(void);
bool sampler_is_late(uint64_t now);
uint64_t sampler_in_driver_since(void); /* or 0 */
bool sampler_is_running(void);
void sampler_wait_until_out_of_driver(void); /* may unlock */
void sampler_poll_for_the_last_time(void);   /* may unlock */
void sampler_in_child(void);

/* failures.c: all may unlock. */

struct stack {
    uint16_t sites[MAX_STACK]; /* innermost first */
    size_t depth;
};
/* What pyopencl says of an error. */
struct raised {
    const char *message;
    const char *kernel; /* whose argument it was setting, or NULL */
};
RARE void failure_of_call(struct call *call, int32_t code);
void failure_in_status(struct queue *queue, uint64_t call, int32_t code);
RARE void failure_of_routine(struct call *call, const char *routine, int32_t code,
                             const struct raised *raised);
RARE bool failure_is_retried_by(struct call *call);
void failure_regained_gil(void); /* unlocked */
bool failure_was_raised(int32_t code, const struct raised *raised);
void failure_was_cured(void);
void failure_note_gravity(enum gravity gravity);       /* keeps the lock */
void failure_if_stalled(uint64_t since, uint64_t now); /* keeps the lock */
void failures_settle_older_than(uint64_t time);
void failures_in_child(void);

/* CLTRACE_DEBUG, whose own parts share debug.h. */

void debug_configure(void);
/* Unlocked, in place of route_forward. */
RARE word debug_forward(const struct route *route, enum slot slot, size_t count, word *args);
void *guards_around(const void *handle); /* the padded buffer, or NULL */
RARE void scalars_put(struct kernel *kernel, uint32_t index, size_t size, const void *bytes);
void scalars_clone(struct kernel *copy, const struct kernel *source);
void scalars_free(struct kernel *kernel);
/* `code` is NumPy's, such as "<f8". */
void types_note_array(const void *memory, const char *code); /* unlocked */
void types_note_contents(struct buffer *buffer, const char *code);
RARE void types_note_call(const struct call *call);
void capsule_choose_folder(const char *of_recordings, struct text *identity);
void capsule_remove_draft(void); /* safe in a signal handler */
/* The steps of a launch's check. They may unlock, and the last two need `call->check`. */
enum launch_end { LAUNCH_UNKNOWN, LAUNCH_COMPLETED, LAUNCH_FAILED };
RARE void check_plan(struct call *call);
RARE void check_before(struct call *call);
RARE void check_after(struct call *call, enum launch_end end);
bool check_is_prepared(const struct call *call);
void checks_in_child(void);

/* python.c: unlocked. */

void python_find(void);
void python_origin(struct origin *origin);
void python_stack(struct stack *stack);
void python_follow_scopes(void *variable);
void *python_capsule(void *pointer, void (*destructor)(void *capsule));
void *python_capsule_pointer(void *capsule);
void *python_hook_for(const char *name, bool original);
const char *python_program(void);        /* locked */
void python_versions(struct text *json); /* locked */

/* scopes.c */

void scopes_enter(const void *chain, size_t size, struct origin *origin); /* unlocked */
void scopes_end(const void *chain, size_t size, bool raised);
void scopes_forget_announced(void);
void scopes_note_call(const struct call *call);
/* Adds the job and item of a call, if it is this thread's latest. */
void scopes_describe(uint64_t call, struct text *json);

/* idle.c */

enum { MAX_GAPS = 512 };
void idle_note_call(const struct call *call);
void idle_note_busy(const struct queue *queue);
void idle_after_round(uint64_t round_began);
void idle_forget(void);

/* hooks.c */

struct hook {
    const char *name, *roles;
    enum api api;
    size_t count;
    void (*before)(struct call *), (*after)(struct call *); /* both may unlock */
};
extern const struct hook hooks[SLOT_COUNT];
word hook_run(unsigned index, enum slot slot, word *args); /* unlocked */

/* thunks.c */

word call_function(void *function, size_t count, const word *args);
void *thunk_for(const struct route *route, enum slot slot);
enum slot slot_named(const char *name); /* SLOT_COUNT if there is none */
const char *slot_name(enum slot slot);

typedef void step(struct call *call);
step before_platforms, after_devices, after_extension_lookup;
step before_new_context, after_new_context, after_retain_context, before_release_context;
step before_new_queue, before_new_queue_with_list, after_new_queue, after_retain_queue;
step before_release_queue;
step before_new_buffer, before_new_sub_buffer, before_new_image, before_new_pipe, after_new_buffer;
step after_retain_buffer, before_release_buffer, after_new_svm, before_free_svm;
step after_new_kernel, before_new_kernels, after_new_kernels, after_clone_kernel;
step after_retain_kernel, before_release_kernel, after_set_argument, after_set_svm_argument;
step after_program_from_source, after_program_from_binary, after_program_from_il;
step after_retain_program, before_release_program, after_build;
step after_retain_event, before_release_event, after_event_query, after_profiling_query;
step before_callback;
step before_launch, before_task;
step after_new_user_event, before_set_status, after_set_status;
step before_wait, before_flush, before_finish;
step before_image_to_buffer, before_buffer_to_image, before_map, before_unmap, before_migrate;
step after_map_buffer, after_unmap, before_sharing, before_svm_list;

/* transfers.c */

void transfer_use_buffer(struct call *call, size_t position, enum access access); /* may unlock */
void transfer_use_svm(struct call *call, size_t position, enum access access);
void transfer_of_bytes(struct call *call, uint64_t bytes);
void transfer_of_region(struct call *call, const size_t *region);
uintptr_t transfer_host_array(const struct call *call); /* of a read or a write; else 0 */

/* staging.c */

double staging_link_rate(const char *pci);
uint8_t staging_percent(const struct call *call); /* of its first sample */
