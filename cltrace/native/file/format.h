/* The bytes of a recording, version 2. tests/recording/test_layout.py holds the readers' view of
 * them to this file. Numbers are little-endian, and times are CLOCK_MONOTONIC in ns.
 *
 * The writer allocates the whole file, so that a disk which fills up later loses it no record. It
 * holds an exclusive flock from before the file has its final name, so a free lock means that the
 * process is gone. It also holds a POSIX lock on byte 0, only so that F_GETLK tells readers its pid
 * as they see it. Readers use pread, since a mapped file that shrinks kills its reader.
 *
 * Release 0.1.0 wrote no jobs and no costs. It left zeros in the header from their places on, in a
 * holding's `job` and in a gap's `is_start_up`. */
#pragma once

#include <stdint.h>

#define FORMAT_MAGIC "CLTRACE"
#define FORMAT_SUFFIX ".cltrace"

enum {
    FORMAT_VERSION = 2,
    MAX_DEVICES = 64,
    MAX_SLEEPS = 16,
    INLINE_VALUES = 4,
    INLINE_RANGES = 2,
    LIST_VALUES = 19,
    STATUS_CALLS = 17,
    MAX_LISTED = 64,
    MAX_ITEM = 2 * LIST_VALUES * 8, /* bytes */
    FIRST_ROUTINE = 128,            /* API numbers from here on are named in the dictionary */
    NOTE_HISTORY_RECORDS = 192,
    MAX_SECTIONS = 16,
    OTHER_JOBS = 127, /* the row of jobs whose number is this or higher, or that have none */
    DURATION_CLASSES = 221,
    SLOWEST_RUNS = 5,
};

/* Append only: a call's number is its position. */
enum api {
    API_OTHER,
    API_clEnqueueNDRangeKernel,
    API_clEnqueueReadBuffer,
    API_clEnqueueWriteBuffer,
    API_clEnqueueCopyBuffer,
    API_clEnqueueReadBufferRect,
    API_clEnqueueWriteBufferRect,
    API_clEnqueueCopyBufferRect,
    API_clEnqueueFillBuffer,
    API_clEnqueueReadImage,
    API_clEnqueueWriteImage,
    API_clEnqueueCopyImage,
    API_clEnqueueCopyImageToBuffer,
    API_clEnqueueCopyBufferToImage,
    API_clEnqueueFillImage,
    API_clEnqueueMapBuffer,
    API_clEnqueueMapImage,
    API_clEnqueueUnmapMemObject,
    API_clEnqueueMigrateMemObjects,
    API_clEnqueueSVMMemcpy,
    API_clEnqueueSVMMemFill,
    API_clEnqueueSVMMap,
    API_clEnqueueSVMUnmap,
    API_clEnqueueSVMMigrateMem,
    API_clEnqueueSVMFree,
    API_clEnqueueCopyBufferP2PAMD,
    API_clEnqueueAcquireGLObjects,
    API_clEnqueueReleaseGLObjects,
    API_clEnqueueMarker,
    API_clEnqueueMarkerWithWaitList,
    API_clEnqueueBarrier,
    API_clEnqueueBarrierWithWaitList,
    API_clEnqueueWaitForEvents,
    API_clWaitForEvents,
    API_clFinish,
    API_clFlush,
    API_clBuildProgram,
    API_clCompileProgram,
    API_clLinkProgram,
    API_clCreateBuffer,
    API_clCreateSubBuffer,
    API_clCreateImage,
    API_clCreatePipe,
    API_clSVMAlloc,
    API_MemoryPool_allocate,
    API_clReleaseMemObject,
    API_clSVMFree,
    API_MemoryPool_release,
    API_MemoryPool_free_held,
    API_clCreateContext,
    API_clCreateCommandQueue,
    API_clCreateUserEvent,
    API_clSetUserEventStatus,
    API_clEnqueueNativeKernel,
    API_clHostMemAllocINTEL,
    API_clDeviceMemAllocINTEL,
    API_clSharedMemAllocINTEL,
    API_clMemFreeINTEL,
    API_clMemBlockingFreeINTEL,
    API_clEnqueueMemAdviseINTEL,
    API_clEnqueueMemcpyINTEL,
    API_clEnqueueMemFillINTEL,
    API_clEnqueueMigrateMemINTEL,
    API_clEnqueueCommandBufferKHR,
};

/* The header. */

/* SNAPSHOT is a copy of a running process's recording, and DIED a copy of a dead one's. MOVED: the
 * process went on in a new file of the same name. */
enum state { STATE_RUNNING, STATE_EXITED, STATE_SNAPSHOT, STATE_MOVED, STATE_DIED };
/* A signal's note says what was about to happen: it holds only once the file's lock is free, and
 * leaves the state as running. The other known endings set it to exited. CUT: the process went on,
 * but its recording could not be written any more. */
enum ending { ENDING_UNKNOWN, ENDING_EXIT, ENDING_OS_EXIT, ENDING_EXEC, ENDING_SIGNAL, ENDING_CUT };
/* A refusal is a call that failed and left the device as it was. */
enum gravity { GRAVITY_NONE, GRAVITY_REFUSAL, GRAVITY_STALL, GRAVITY_DEVICE };
enum sight { SIGHT_LAYER = 1, SIGHT_IMPORTS = 2, SIGHT_PYTHON = 4, SIGHT_SAMPLER = 8 };
/* The identity and the dictionary are JSON, with strings as the process had them; readers replace
 * what is not UTF-8. cltrace/recording/model.py spells their fields, and owner.py the identity's
 * `owner_clues`. The dictionary has a line for each `kind` and `id`, written before any record uses
 * it, and id 0 means unknown. Its kinds are kernel, job, api, site, device, hazard (see
 * hazard_entries.py) and library. A library is a caller that cannot be seen; a later entry with its
 * id and "seen":true withdraws it. The other sections are arrays of the structs below. */
enum section {
    SECTION_IDENTITY,
    SECTION_COUNTERS,
    SECTION_DICTIONARY,
    SECTION_NOTES,
    SECTION_RING,
    SECTION_TOTALS,
    SECTION_HOLDINGS,
    SECTION_HAZARDS,
    SECTION_GAPS,
    SECTION_JOBS,
    SECTION_COSTS,
    SECTION_COUNT,
};

struct memory_figures {
    uint64_t live, peak, pool_held;
};

struct place {
    uint64_t offset, size;
};

/* The machine slept for `ns`, just after the heartbeat `after`, and the clock stood still. To date
 * a record, add the wall clock's lead at the heartbeat, and take off the sleeps that came later. */
struct machine_sleep {
    uint64_t after, ns;
};

struct header {
    char magic[8];
    uint32_t version, record_size;
    uint8_t id[16];
    uint64_t totals_used; /* entry 0 included, which is never filled */
    uint64_t holdings_used;
    uint64_t ending, ending_code; /* the signal's number, or os._exit's status */
    uint64_t cpu_at_heartbeat;    /* of the whole process, in ns */
    /* A stop is on record before any heartbeat or status that follows it, and such a status times
     * no command from before the resume. */
    uint64_t stops, stopped_ns, resumed_at;
    uint64_t false_times; /* commands whose device times could not be true */
    uint64_t sight;
    uint64_t awake_at; /* goes on while a status query hangs; 0 if no thread sees to that */
    uint64_t gravest;
    uint64_t state;
    uint64_t heartbeat, wall_at_heartbeat;
    uint64_t dictionary_used, counters_used, notes_written;
    uint64_t unrecorded_calls, unnamed; /* only in version 1; names that had no room */
    uint64_t hazards_used, gaps_used;
    uint64_t host_pid;      /* only in a copy */
    uint64_t polling_since; /* the sampler is inside the driver, or 0 */
    uint64_t head;          /* the newest record; stored before any total that counts it */
    uint64_t unused_3;
    uint64_t hazards_lost, doubtful_lost; /* cases that found no room in the table */
    struct memory_figures memory[MAX_DEVICES];
    struct machine_sleep sleeps[MAX_SLEEPS]; /* the latest, in no order */
    struct place sections[MAX_SECTIONS];     /* all zeros for one that the file lacks */
    uint64_t jobs_used, costs_used;          /* entry 0 included, which is never filled */
    uint64_t first_launch_at, cpu_at_first_launch;
    uint64_t cpu_waited_ns; /* by all threads, from the first launch to the end; 0 if unknown */
};

/* The tables. */

/* Errors, counted exactly. */
struct counter {
    uint8_t device, api, expected, unused;
    int32_t code;
    uint64_t count;
};

enum dimension { DIMENSION_BYTES, DIMENSION_WORK_ITEMS, DIMENSION_JOB_SIZE, DIMENSION_COUNT };

/* Calls of one API or kernel on one device, whose sizes lie within a quarter of a doubling. As the
 * table fills, new entries give up their sizes, then their kernel, and then their device.
 *
 * The writer counts a call after it has stored the record and the head. So a reader takes the
 * totals (the smaller of two reads, against torn words) and then the head. Once it has read up to
 * that head, it adds what the totals hold beyond the records that it has counted. */
struct total {
    uint8_t api, device, expected;
    uint8_t sized; /* 0 once the table was too full to keep sizes apart */
    uint16_t kernel;
    uint8_t unused[2];
    uint64_t squared_us; /* each command's time, squared: what their spread is told from */
    uint64_t calls;
    uint64_t completed; /* commands that ended well, and calls without one that succeeded */
    uint64_t failed;
    uint64_t bytes;      /* of the calls that succeeded */
    uint64_t host_ns;    /* spent inside the calls */
    uint64_t sampled_ns; /* a command's time is in this or in the next, never in both */
    uint64_t device_ns;
    uint64_t samples;
    double smallest[DIMENSION_COUNT], largest[DIMENSION_COUNT]; /* NaN where there is none */
};

enum held { HELD_BUFFERS, HELD_CONTEXTS, HELD_QUEUES, HELD_PROGRAMS, HELD_KERNELS, HELD_KINDS };

/* The live objects of one kind that one line made. Blocks that a pool holds are left out. */
struct holding {
    uint8_t device, kind;
    uint16_t site, user_site;
    uint8_t job, unused;
    uint64_t count, bytes;
    uint64_t pooled; /* of `bytes`, those that pools handed out */
    /* `at_peak` holds while `peak` is the device's. After a higher one, it is `bytes`. */
    uint64_t at_peak, peak;
};

/* A device's idle time after a command from one line, until one came from another. */
struct gap {
    uint8_t device, is_start_up, unused[6];
    uint16_t after_site, after_user_site, site, user_site;
    uint64_t ns;
};

/* The figures of the hazard that the dictionary describes under the same number, less 1. */
struct hazard_tally {
    uint64_t count, last_ns;
    uint64_t amount; /* objects, bytes or ns, by its cause */
    double per_second;
};

struct run_sums {
    uint64_t runs, ns;
    uint64_t cpu_ns; /* of the whole process */
    double squared_ns, squared_cpu_ns;
    uint64_t sized; /* runs that were given a size */
    double size;
};

struct slow_run {
    uint64_t ns, ended;
    double size;
    uint8_t is_first, raised, unused[6];
    char item[MAX_ITEM];
};

/* The runs of the job with this number in the dictionary. Row 0 stands for no job. The bounds of
 * the durations are DURATION_BOUNDS_NS in cltrace/recording/jobs.py. */
struct job {
    uint64_t begun, failures, shortest_ns;
    uint64_t inner_ns;   /* of the jobs within it */
    uint64_t peak_bytes; /* of the buffers that were allocated within it */
    double largest_size;
    struct run_sums first, later;
    uint64_t durations[DURATION_CLASSES]; /* twenty classes to a decade, from 1 µs */
    struct slow_run slowest[SLOWEST_RUNS];
};

enum cost_flag { COST_FIRST_LAUNCH = 1, COST_FIRST_RUN = 2, COST_START_UP = 4 };

struct cost_key {
    uint8_t job, api, flags, unused;
    uint16_t kernel_or_site, user_site; /* a launch has a kernel, and any other call a line */
};

/* Calls of one kernel, or from one line, within one job or outside all. Outside jobs, a kernel has
 * an entry only for its first launch. */
struct cost {
    struct cost_key key;
    uint64_t calls, waits, bytes;
    uint64_t host_ns; /* inside the calls, and while the driver compiled their kernel */
    uint64_t sampled_ns, device_ns, samples;
    uint64_t smallest, largest; /* bytes; 0 for launches */
};

/* The records.
 *
 * Sequence numbers start at 1, and record n lies in slot n modulo the ring's slots. The writer
 * completes records in order. A call is known by the number of its BEGIN. Matching `seq` and
 * `seq_again` alone let torn records through, so a reader also needs two reads to be equal. Of a
 * run that was behind the head before it was read, only the first record need be read again.
 *
 * ARGS, WAITS and USES hold the rest of a BEGIN's lists. ITEM and OPTIONS are such lists of UTF-8,
 * filled up with zeros: the item of the BEGIN before them, or the options of that build. Options of
 * over 512 bytes end in three dots. CAUGHT says that an installed library caught its call's error.
 *
 * CARRIED repeats the BEGIN of an unfinished call. Its lists follow, and for a command an END with
 * time 0. It is written every quarter of a lap and before a note's records are copied, so that open
 * calls survive a wrap with no second table to keep up on the hot path. */

enum kind {
    KIND_BEGIN = 1,
    KIND_END,
    KIND_STATUS,
    KIND_ARGS,
    KIND_WAITS,
    KIND_TIMES,
    KIND_FAILURE,
    KIND_SCOPE,
    KIND_SCOPE_END,
    KIND_CARRIED,
    KIND_USES,
    KIND_ITEM,
    KIND_CAUGHT,
    KIND_OPTIONS,
};
enum call_flag {
    CALL_BLOCKING = 1,
    CALL_IMPLICIT = 2,
    CALL_GATED = 4, /* held back by a user event */
    CALL_BY_RECORDER = 8,
    CALL_RELEASED_BEFORE = 16,
};
enum queue_flag { QUEUE_OUT_OF_ORDER = 1, QUEUE_INHERITED = 2 };
enum outcome { OUTCOME_RETURNED, OUTCOME_FAILED, OUTCOME_RAISED };
enum status_flag {
    STATUS_WAITED = 1,
    STATUS_LATE = 2,
    STATUS_UNREADABLE = 4,
    STATUS_UNTRACKED = 8,
    STATUS_HELD_BACK = 16,
};
/* The context is dead; the failure was seen only in a status. */
enum failure_flag { FAILURE_DEAD = 1, FAILURE_PROBED = 2 };
enum access {
    ACCESS_NONE = 0,
    ACCESS_READ = 1, /* of a kernel's argument: what the buffer's flags allow */
    ACCESS_WRITE = 2,
    ACCESS_PARTIAL = 4, /* a rectangle or an image's region, somewhere within the range */
    ACCESS_PARENT = 8,  /* the buffer that the call's first one is made from */
};

/* A buffer that a call touches. Buffers are numbered from 1, and no number is used twice. An
 * allocation's first use is the new buffer, and a sub-buffer's second is its parent, with the range
 * within it. Uses without a range cover whole buffers. */
struct use {
    uint32_t buffer;
    uint16_t site;    /* the user's line that gave a kernel this argument */
    uint8_t position; /* among the kernel's arguments, or else among the call's */
    uint8_t access;
};

struct range {
    uint64_t offset, size;
};

struct begin_body {
    uint8_t kind, api, flags, wait_count;
    uint32_t thread, queue, context;
    uint8_t device, queue_flags;
    uint16_t site, job;
    uint8_t expected, unused;
    double job_size;
    uint32_t scope;
    uint16_t dimensions;
    uint16_t stall_limit; /* the job's own, in seconds as a binary16 float; 0 if it has none */
    union {
        struct {
            uint64_t global_size[3];
            uint32_t local_size[3], local_mem;
        };
        struct range ranges[INLINE_RANGES]; /* of the first uses, in any call but a launch */
    };
    uint16_t kernel, use_count;
    uint16_t user_site, total;
    uint64_t bytes;
    uint64_t values[INLINE_VALUES]; /* a launch's argument sizes; any other call's wait list */
    struct use uses[INLINE_VALUES];
};

struct end_body {
    uint8_t kind, outcome, has_memory, unused;
    int32_t code;
    uint64_t handle, live, pool_held;
};

/* `status` is OpenCL's, or the query's error if it is UNREADABLE. A positive one says that the
 * commands were still unfinished. The first call had not started before `first_started`, nor the
 * others before `rest_started`. After a blocking call that is HELD_BACK, the next three of `calls`
 * are the user event's call, site and user's site. */
struct status_body {
    uint8_t kind, flags;
    uint16_t count;
    int32_t status;
    uint64_t first_started, rest_started;
    uint64_t calls[STATUS_CALLS];
};

struct list_body {
    uint8_t kind, count;
    uint16_t first;
    uint32_t unused;
    uint64_t values[LIST_VALUES]; /* sizes, event handles, uses, or text */
};

/* On the device's clock. They are believed only if queued <= started <= ended, and the end is at
 * least 100 ns after the queueing and over 1 ns after the start: rusticl gives 0, 1, 2 and 3. */
struct times_body {
    uint8_t kind, unused[7];
    uint64_t queued, submitted, started, ended;
};

struct failure_body {
    uint8_t kind, flags;
    uint16_t unused;
    int32_t code;
    uint64_t wall, live, peak, pool_held;
    uint32_t note, context;
};

/* A job, or an application's span. The record's `call` holds the scope. The ids are big-endian. */
struct scope_body {
    uint8_t kind, trace_flags;
    uint16_t job;
    uint32_t parent;
    double job_size;
    uint8_t trace_id[16], span_id[8];
    uint64_t began;
    uint8_t is_job, raised;
    char item[110]; /* its end, if it is longer */
};

union body {
    uint64_t words[20];
    uint8_t kind;
    struct begin_body begin;
    struct end_body end;
    struct status_body status;
    struct list_body list;
    struct times_body times;
    struct failure_body failure;
    struct scope_body scope;
};

struct record {
    uint64_t seq, time, call;
    union body body;
    uint64_t seq_again;
};

/* A first failure, or a stall: its details as JSON, and the records that led to it. The JSON is
 * `Note` in cltrace/recording/model.py. A stall's is empty, and its records gain a status each time
 * that its length doubles, and its ending.
 *
 * The slots fill in order. A further note takes the place of the least grave: a misuse, then
 * another refusal, then a stall, then a failure on the device. Among equals, the oldest in the
 * second half goes first. */
struct note {
    uint64_t number;
    uint32_t json_size, record_count;
    char json[12 * 1024 - 16];
    struct record history[NOTE_HISTORY_RECORDS];
};

_Static_assert(sizeof(struct record) == 192, "a record is three cache lines");
_Static_assert(sizeof(struct total) == 128, "a total is two");
_Static_assert(sizeof(struct note) == 48 * 1024UL, "a note is whole pages");
