/* tests/recorder/test_interpreter.py holds what is read here to what Python itself says. */
#include "process/interpreter.h"

#include <dlfcn.h>
#include <string.h>

#include "base/hash.h"
#include "base/settings.h"
#include "base/text.h"
#include "process/cpython.h"

enum { HEAD = 16, NO_GIL_HEAD = 32, TRAVERSE_SLOT = 71, LINES_HASHED = 32 };

/* Where each field lies, by the headers of CPython. A field that a version lacks has 0. */
static const struct layout {
    uint8_t minor_version, head; /* the size of an object's head */
    struct {
        uint8_t frame, in_c_frame, context;
    } thread;
    struct {
        uint8_t outer, code, globals, position, copy;
    } frame;
    struct {
        uint8_t first_line, version, file, lines, bytecode, copies;
    } code;
    struct {
        uint8_t ascii, unicode, state_shift;
    } string;
} layouts[] = {
    {10, HEAD, {24, 0, 240}, {24, 32, 48, 96, 0}, {40, 0, 104, 120, 0, 0}, {48, 72, 2}},
    {11, HEAD, {56, 8, 224}, {48, 32, 8, 56, 0}, {72, 0, 112, 136, 184, 0}, {48, 72, 2}},
    {12, HEAD, {56, 0, 208}, {8, 0, 24, 56, 0}, {68, 92, 112, 136, 192, 0}, {40, 56, 2}},
    {13, HEAD, {72, 0, 208}, {8, 0, 24, 56, 0}, {68, 92, 112, 136, 200, 0}, {40, 56, 2}},
    {14, HEAD, {72, 0, 208}, {8, 0, 24, 56, 0}, {68, 92, 112, 136, 208, 0}, {40, 56, 2}},
    {15, HEAD, {72, 0, 232}, {8, 0, 24, 56, 0}, {68, 92, 112, 136, 208, 0}, {40, 56, 2}},
    {13, NO_GIL_HEAD, {72, 0, 208}, {8, 0, 24, 56, 0}, {84, 108, 128, 152, 216, 0}, {56, 72, 2}},
    {14, NO_GIL_HEAD, {72, 0, 208}, {8, 0, 24, 56, 72}, {84, 108, 128, 152, 232, 224}, {56, 72, 8}},
};

static struct {
    struct layout at;
    const void *code_type, *bytes_type;
} known;

static const char *pointer_at(const void *object, size_t offset) {
    return *(const char *const *)((const char *)object + offset);
}

static int32_t number_at(const void *object, size_t offset) {
    return *(const int32_t *)((const char *)object + offset);
}

static const void *type_of(const void *object) { return pointer_at(object, known.at.head - 8U); }

static size_t length_of(const void *object) { return (size_t)pointer_at(object, known.at.head); }

static const char *bytes_of(const void *object) {
    return (const char *)object + known.at.head + 16;
}

bool interpreter_find(void) {
    const void *type_type = dlsym(RTLD_DEFAULT, "PyType_Type");
    known.code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    known.bytes_type = dlsym(RTLD_DEFAULT, "PyBytes_Type");
    if (!known.code_type || setting_is_on("_CLTRACE_UNKNOWN_PYTHON")) return false;
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        known.at = layouts[i];
        if (known.at.minor_version == python.minor_version && type_of(known.code_type) == type_type)
            return true;
    }
    return false;
}

const struct frame *frame_innermost(const void *thread_state) {
    const void *found = pointer_at(thread_state, known.at.thread.frame);
    bool is_c_frame = known.at.minor_version == 11 || known.at.minor_version == 12;
    return found && is_c_frame ? (const void *)pointer_at(found, known.at.thread.in_c_frame)
                               : found;
}

const struct frame *frame_outer(const struct frame *frame) {
    return (const void *)pointer_at(frame, known.at.frame.outer);
}

/* A reference has flags in its last bits. */
static const char *code_of(const struct frame *frame) {
    const char *code = pointer_at(frame, known.at.frame.code);
    return code - (uintptr_t)code % 8;
}

const void *frame_file(const struct frame *frame) {
    const void *code = code_of(frame);
    return code && type_of(code) == known.code_type ? pointer_at(code, known.at.code.file) : NULL;
}

const void *frame_function(const struct frame *frame) {
    return pointer_at(code_of(frame), known.at.code.file + 8U);
}

uint64_t frame_code_fingerprint(const struct frame *frame) {
    uintptr_t globals = (uintptr_t)pointer_at(frame, known.at.frame.globals);
    return hash_with((uintptr_t)code_of(frame), globals << 28 | globals >> 36);
}

/* In units of two bytes. A free-threaded Python runs a copy of the bytecode on each thread. */
static long position_of(const struct frame *frame) {
    if (!known.at.code.bytecode) return number_at(frame, known.at.frame.position);
    size_t copy = known.at.frame.copy ? (size_t)number_at(frame, known.at.frame.copy) : 0;
    const char *bytecode =
        copy ? pointer_at(pointer_at(code_of(frame), known.at.code.copies), 8 + 8 * copy)
             : code_of(frame) + known.at.code.bytecode;
    return (pointer_at(frame, known.at.frame.position) - bytecode) / 2;
}

/* An entry's first byte has its top bit set, then its form and how many units it covers. */
static int line_step(const uint8_t *entry, const uint8_t *end) {
    enum { SAME_LINE = 10, NO_COLUMNS = 13, NO_PLACE = 15, MORE = 64 };
    int form = *entry >> 3 & 15;
    if (form < NO_COLUMNS || form == NO_PLACE)
        return form > SAME_LINE && form < NO_COLUMNS ? form - SAME_LINE : 0;
    unsigned step = 0;
    for (unsigned shift = 0; ++entry < end && shift < 32; shift += 6) {
        step |= (*entry % (unsigned)MORE) << shift;
        if (!(*entry & MORE)) break;
    }
    return step & 1 ? -(int)(step >> 1) : (int)(step >> 1);
}

int frame_line(const struct frame *frame) {
    const void *lines = pointer_at(code_of(frame), known.at.code.lines);
    const uint8_t *at = (const uint8_t *)bytes_of(lines), *end = at + length_of(lines);
    int line = number_at(code_of(frame), known.at.code.first_line);
    long left = position_of(frame);
    /* Python 3.10 has pairs: the bytes that an entry covers, and its step or -128. */
    for (; known.at.minor_version == 10 && left >= 0 && at + 1 < end; at += 2) {
        line += at[1] == 128 ? 0 : (int8_t)at[1];
        left -= at[0] / 2;
    }
    for (; left >= 0 && at < end; at++) {
        if (*at < 128) continue;
        line += line_step(at, end);
        left -= (*at & 7) + 1;
    }
    return line;
}

struct characters {
    const char *data;
    size_t count, width;
};

/* Only an instance of a subclass of `str` keeps its characters apart from itself. */
static struct characters characters_of(const void *string) {
    enum { WIDTH = 7, COMPACT = 8, ASCII = 16 };
    uint32_t state =
        (uint32_t)number_at(string, known.at.head + 16U) >> known.at.string.state_shift;
    const char *data =
        (const char *)string + (state & ASCII ? known.at.string.ascii : known.at.string.unicode);
    if (!(state & COMPACT)) data = pointer_at(string, known.at.string.unicode);
    return (struct characters){data, data ? length_of(string) : 0, state & WIDTH};
}

static uint64_t hash_string(uint64_t hash, const void *string) {
    struct characters characters = characters_of(string);
    return hash_bytes(hash, characters.data, characters.count * characters.width);
}

uint64_t string_fingerprint(const void *string) {
    struct characters characters = characters_of(string);
    size_t size = characters.count * characters.width;
    uint64_t words[3];
    if (size < sizeof words) return hash_string(0, string);
    for (size_t i = 0; i < LENGTH(words); i++)
        memcpy(&words[i], characters.data + (size - 8) * i / 2, 8);
    return hash_with(hash_with((uintptr_t)string + size, words[0] + 3 * words[1]), words[2]);
}

/* From Python 3.12 on, each code object has a number of its own. */
uint64_t frame_line_fingerprint(const struct frame *frame) {
    const char *code = code_of(frame);
    uint64_t hash = hash_with((uintptr_t)code, (uint64_t)position_of(frame) << 44);
    uint32_t version = known.at.code.version ? (uint32_t)number_at(code, known.at.code.version) : 0;
    if (version) return hash_with(hash, version);
    const void *lines = pointer_at(code, known.at.code.lines);
    size_t size = length_of(lines);
    hash = hash_with(hash, size << 32 | (uint32_t)number_at(code, known.at.code.first_line));
    hash = hash_bytes(hash, bytes_of(lines), size < LINES_HASHED ? size : LINES_HASHED);
    return hash_with(hash, hash_string(0, pointer_at(code, known.at.code.file)) +
                               hash_string(1, frame_function(frame)));
}

/* From the end. A lone surrogate, as in a file's name that is no UTF-8, becomes a question mark. */
void string_copy(const void *string, char *copy, size_t room) {
    struct characters characters = characters_of(string);
    char *start = copy + room - 1;
    *start = '\0';
    for (size_t i = characters.count; i--;) {
        uint32_t point = 0;
        memcpy(&point, characters.data + i * characters.width, characters.width);
        if (point >= 0xD800 && point < 0xE000) point = '?';
        int further = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        if (start - copy <= further) break;
        for (int left = further; left--; point >>= 6) *--start = (char)(0x80 | (point & 63));
        *--start = (char)(further ? 0xFF80U >> further | point : point);
    }
    memmove(copy, start, (size_t)(copy + room - start));
}

struct search {
    const void *variable, *latest;
};

static int search_in(const void *object, struct search *search);

/* A context is a tree of nodes that never change. A node shows each value just before its key. */
static int visit(const void *object, struct search *search) {
    if (object == search->variable && search->latest) return 1;
    bool is_node = starts_with(pointer_at(type_of(object), known.at.head + 8U), "hamt");
    search->latest = type_of(object) == known.bytes_type ? object : NULL;
    return is_node ? search_in(object, search) : 0;
}

static int search_in(const void *object, struct search *search) {
    int (*traverse)(const void *, __typeof__(visit) *, struct search *) =
        python.PyType_GetSlot((void *)type_of(object), TRAVERSE_SLOT);
    return traverse ? traverse(object, visit, search) : 0;
}

bool context_exists(const void *thread_state) {
    return pointer_at(thread_state, known.at.thread.context);
}

const char *context_bytes(const void *thread_state, const void *variable, size_t *size) {
    const void *context = pointer_at(thread_state, known.at.thread.context);
    struct search search = {variable, NULL};
    if (!context || !search_in(context, &search)) return NULL;
    *size = length_of(search.latest);
    return bytes_of(search.latest);
}
