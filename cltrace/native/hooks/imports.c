/* Points the imports of loaded libraries at the recorder: their OpenCL functions, and those of
 * stand_ins.c. Nothing is kept of a library, so it may be unloaded at any time.
 *
 * The dynamic linker runs constructors under its lock, and those may call OpenCL, or wait for a
 * thread that does. So it is never entered with the recorder's lock, nor within an OpenCL call. */
#include "hooks/imports.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/libraries.h"
#include "base/lock.h"
#include "base/recorder.h"
#include "base/text.h"
#include "base/threads.h"
#include "file/format.h"
#include "file/names.h"
#include "hooks/loaders.h"
#include "hooks/stand_ins.h"
#include "hooks/thunks.h"
#include "opencl/api.h"
#include "opencl/routes.h"

#ifdef __x86_64__
enum { JUMP_SLOT = R_X86_64_JUMP_SLOT, GLOBAL_DATA = R_X86_64_GLOB_DAT };
#else
enum { JUMP_SLOT = R_AARCH64_JUMP_SLOT, GLOBAL_DATA = R_AARCH64_GLOB_DAT };
#endif

#define LATE_PATIENCE_NS (100 * MILLISECOND)

enum { MAX_FOUND = 1024, MAX_IMPORTS = 256 };

struct library {
    char *path;
    uintptr_t base, start, end, protected_start, protected_end;
    const Elf64_Dyn *dynamic;
};

struct import {
    const char *name;
    void **place;
};

struct scan {
    size_t count, position, skipped;
    unsigned long long unloads;
    enum discovery discovery;
    bool has_loader, has_caller;
    struct library found[MAX_FOUND];
};

static struct {
    atomic_uint requests; /* the thread that raises it from 0 scans for all */
    size_t libraries;     /* how many the last scan saw; new ones come after these */
    unsigned long long unloads;
    atomic_bool is_stale, has_opencl;
    atomic_uint late_scans; /* that are under way on threads of their own */
} imports;

void imports_in_child(void) { imports.requests = imports.late_scans = 0; }

/* glibc relocates these entries; other linkers, and glibc for the vDSO, do not. */
static const void *dynamic_pointer(const struct library *library, uintptr_t value) {
    return (word){.size = value < library->base ? library->base + value : value}.pointer;
}

static bool is_opencl(const char *name) {
    return name[0] == 'c' && name[1] == 'l' && name[2] >= 'A' && name[2] <= 'Z' &&
           slot_named(name) < SLOT_COUNT && signatures[slot_named(name)].roles;
}

static size_t list_imports(const struct library *library, struct import *list) {
    uintptr_t tags[DT_NUM] = {0}, relative_count = 0;
    for (const Elf64_Dyn *entry = library->dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag > 0 && entry->d_tag < DT_NUM) tags[entry->d_tag] = entry->d_un.d_val;
        if (entry->d_tag == DT_RELACOUNT) relative_count = entry->d_un.d_val;
    }
    if (!tags[DT_SYMTAB] || !tags[DT_STRTAB]) return 0;
    const Elf64_Sym *symbols = dynamic_pointer(library, tags[DT_SYMTAB]);
    const char *names = dynamic_pointer(library, tags[DT_STRTAB]);
    const uintptr_t tables[][3] = {{tags[DT_JMPREL], 0, tags[DT_PLTRELSZ]},
                                   {tags[DT_RELA], relative_count, tags[DT_RELASZ]}};
    size_t count = 0;
    for (size_t t = 0; t < LENGTH(tables); t++) {
        const Elf64_Rela *table = dynamic_pointer(library, tables[t][0]);
        for (size_t i = tables[t][1]; i < tables[t][2] / sizeof *table && count < MAX_IMPORTS;
             i++) {
            uint64_t type = ELF64_R_TYPE(table[i].r_info);
            if (type != JUMP_SLOT && type != GLOBAL_DATA) continue;
            const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
            if (symbol->st_shndx != SHN_UNDEF) continue;
            const char *name = names + symbol->st_name;
            if (is_opencl(name) || stand_in_for(name).own)
                list[count++] = (struct import){
                    name, (word){.size = library->base + table[i].r_offset}.handles};
        }
    }
    return count;
}

static bool is_loader(const char *path) { return starts_with(base_name(path), "libOpenCL"); }

static bool is_pyopencl(const struct library *library) {
    return starts_with(base_name(library->path), "_cl.");
}

static bool lies_in(const struct library *library, const void *address) {
    return (uintptr_t)address >= library->start && (uintptr_t)address < library->end;
}

static int visit(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    struct scan *scan = data;
    if (!scan->position && info->dlpi_subs != scan->unloads) scan->skipped = 0;
    scan->unloads = info->dlpi_subs;
    if (scan->position++ < scan->skipped || scan->count == MAX_FOUND) return 0;
    struct library library = {.base = info->dlpi_addr, .start = UINTPTR_MAX};
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uintptr_t start = library.base + part->p_vaddr, end = start + part->p_memsz;
        if (part->p_type == PT_DYNAMIC) library.dynamic = (word){.size = start}.pointer;
        if (part->p_type == PT_GNU_RELRO)
            library.protected_start = start, library.protected_end = end;
        if (part->p_type == PT_LOAD && start < library.start) library.start = start;
        if (part->p_type == PT_LOAD && end > library.end) library.end = end;
    }
    if (!library.dynamic || lies_in(&library, &imports)) return 0;
    struct import list[MAX_IMPORTS];
    bool calls_opencl = false, has_stand_in = false;
    for (size_t i = list_imports(&library, list); i--;) {
        calls_opencl |= is_opencl(list[i].name);
        has_stand_in |= !stand_in_for(list[i].name).is_for_pyopencl;
    }
    scan->has_loader |= is_loader(info->dlpi_name);
    scan->has_caller |= calls_opencl;
    bool is_wanted = calls_opencl || is_loader(info->dlpi_name);
    if (is_wanted && !atomic_exchange(&imports.has_opencl, true)) imports.is_stale = true;
    is_wanted |= imports.has_opencl && has_stand_in;
    library.path = is_wanted ? strdup(info->dlpi_name) : NULL;
    if (library.path) scan->found[scan->count++] = library;
    return 0;
}

/* Locked, or another thread could protect the page again in between. */
static bool overwrite(const struct library *library, void **place, void *function) {
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE), page = (uintptr_t)place & -page_size;
    /* As the linker rounds it. */
    bool is_protected = page >= (library->protected_start & -page_size) &&
                        page < (library->protected_end & -page_size);
    void *address = (word){.size = page}.pointer;
    if (is_protected && mprotect(address, page_size, PROT_READ | PROT_WRITE)) return false;
    __atomic_store_n(place, function, __ATOMIC_RELEASE);
    if (is_protected) mprotect(address, page_size, PROT_READ);
    return true;
}

static struct route *route_of_thunk(const void *function, enum slot slot) {
    for (unsigned index = 0; index < MAX_ROUTES; index++)
        if (thunk_for(&(struct route){.index = index}, slot) == function) return route_at(index);
    return NULL;
}

/* Where each function leads from this library. Gives one that it imports, or NULL if all of its
 * imports are rebound already. */
static void *resolve(const struct library *library, void *handle, const struct import *list,
                     size_t count, void *functions[SLOT_COUNT]) {
    bool has_opencl = false;
    for (size_t i = 0; i < count; i++) has_opencl |= is_opencl(list[i].name);
    for (enum slot slot = 0; has_opencl && slot < LOADER_SLOTS; slot++)
        functions[slot] = signatures[slot].name ? dlsym(handle, signatures[slot].name) : NULL;
    void *imported = NULL;
    for (const struct import *each = list; each < list + count; each++) {
        enum slot slot = slot_named(each->name);
        if (slot >= LOADER_SLOTS) continue;
        void *target = __atomic_load_n(each->place, __ATOMIC_RELAXED);
        if (route_of_thunk(target, slot)) continue;
        /* One that has not been called yet still leads to the linker, which looks globally first.
         */
        if (lies_in(library, target)) target = dlsym(RTLD_DEFAULT, each->name);
        if (target) functions[slot] = target;
        /* The program's own stub, if it takes the function's address: that would be a loop. */
        if (lies_in(library, functions[slot])) functions[slot] = dlsym(RTLD_NEXT, each->name);
        if (functions[slot]) imported = functions[slot];
    }
    for (enum slot slot = 0; imported && slot < LOADER_SLOTS; slot++)
        if (!functions[slot] && signatures[slot].name)
            functions[slot] = dlsym(RTLD_DEFAULT, signatures[slot].name);
    return imported;
}

static void rebind_opencl(const struct library *library, void *handle, const struct import *list,
                          size_t count, enum discovery discovery) {
    void *functions[SLOT_COUNT] = {0};
    void *imported = resolve(library, handle, list, count, functions);
    Dl_info loader;
    if (!imported || !dladdr(imported, &loader)) return;
    /* The sampler calls into the loader, so that must stay. */
    if (!dlopen(loader.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) return;
    const char *name = *library->path ? base_name(library->path) : "the program";
    lock();
    struct route *route = route_for_imports(functions, is_pyopencl(library));
    bool is_whole = route;
    for (const struct import *each = list; route && each < list + count; each++) {
        enum slot slot = slot_named(each->name);
        if (slot < LOADER_SLOTS && functions[slot])
            is_whole &= overwrite(library, each->place, thunk_for(route, slot));
    }
    if (route) recorder.sight |= SIGHT_IMPORTS;
    loader_note(&loader, LOADER_IS_IMPORTED);
    if (!loader_has_layer(&loader) && (!is_whole || discovery == FOUND_LATE))
        name_unseen_caller(name, is_whole ? "late" : "imports");
    unlock();
}

/* Not where another library stands in already. */
static void rebind_others(const struct library *library, const struct import *list, size_t count,
                          bool restores) {
    for (const struct import *each = list; each < list + count; each++) {
        struct stand_in function = stand_in_for(each->name);
        if (!function.own || (function.is_for_pyopencl && !is_pyopencl(library))) continue;
        /* The program's own stub, if it takes the function's address: that would be a loop. */
        if (lies_in(library, function.original)) continue;
        void *found = *each->place;
        if (restores && found == function.own) overwrite(library, each->place, function.original);
        if (!restores && (found == function.original || lies_in(library, found)))
            overwrite(library, each->place, function.own);
    }
}

static void restore_opencl(const struct library *library, const struct import *list, size_t count) {
    for (const struct import *each = list; each < list + count; each++) {
        enum slot slot = slot_named(each->name);
        const struct route *route = slot < SLOT_COUNT ? route_of_thunk(*each->place, slot) : NULL;
        if (route) overwrite(library, each->place, route->next[slot]);
    }
}

static void treat(const struct library *library, enum discovery discovery) {
    /* This waits for a load that is under way, and keeps the library from being unloaded. */
    void *handle = dlopen(*library->path ? library->path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map = NULL;
    if (handle && !dlinfo(handle, RTLD_DI_LINKMAP, (void *)&map) && map->l_ld == library->dynamic) {
        struct import list[MAX_IMPORTS];
        size_t count = list_imports(library, list);
        bool restores = !recorder.enabled;
        if (!restores) rebind_opencl(library, handle, list, count, discovery);
        lock();
        if (restores) restore_opencl(library, list, count);
        rebind_others(library, list, count, restores);
        unlock();
    }
    if (handle) dlclose(handle);
}

static void free_scan(struct scan *scan) {
    for (size_t i = 0; i < scan->count; i++) free(scan->found[i].path);
    free(scan);
}

static void treat_all(struct scan *scan) {
    for (size_t i = 0; i < scan->count; i++) treat(&scan->found[i], scan->discovery);
    lock();
    for (struct library *each = scan->found; each < scan->found + scan->count; each++) {
        Dl_info loader = {each->path, (word){.size = each->start}.pointer, NULL, NULL};
        if (is_loader(each->path) && recorder.enabled) loader_note(&loader, LOADER_IS_LOADED);
    }
    unlock();
    if (scan->count) (void)dlerror(); /* the program must not find the recorder's errors there */
    free_scan(scan);
}

static void treat_late(void *scan) {
    treat_all(scan);
    lock();
    imports.late_scans--;
    recorder.holding_libc_locks--;
    unlock();
}

/* Locked. Not for ever: a scan needs the linker's lock, whose holder may wait for this thread. */
static void wait_for_late_scans(void) {
    uint64_t deadline = now_ns() + LATE_PATIENCE_NS;
    while (imports.late_scans && now_ns() < deadline) sleep_unlocked(MILLISECOND / 4);
}

/* If a scan held the library, it would be unloaded later, and on the scan's thread. */
int imports_close_library(void *handle) {
    if (imports.late_scans && !lock_is_own()) {
        lock();
        wait_for_late_scans();
        unlock();
    }
    return dlclose(handle);
}

/* To treat a library keeps it loaded for a moment, so those that a layer shows are left alone. */
static void treat_on_own_thread(struct scan *scan) {
    lock();
    bool is_needed = scan->has_loader || (scan->has_caller && !loaders_all_have_layer());
    bool is_started = is_needed && !thread_start(treat_late, scan);
    imports.late_scans += is_started;
    recorder.holding_libc_locks += is_started;
    if (is_started) wait_for_late_scans();
    unlock();
    if (!is_started) free_scan(scan);
}

static void scan_new_libraries(enum discovery discovery) {
    struct scan *scan = malloc(sizeof *scan);
    bool is_stale = atomic_exchange(&imports.is_stale, false);
    if (!scan) return;
    memset(scan, 0, offsetof(struct scan, found));
    scan->skipped = is_stale ? 0 : imports.libraries;
    scan->unloads = imports.unloads;
    scan->discovery = discovery;
    libraries_each(visit, scan);
    imports.libraries = scan->position;
    imports.unloads = scan->unloads;
    if (discovery == FOUND_LATE)
        treat_on_own_thread(scan);
    else
        treat_all(scan);
}

static void scan_for_all(enum discovery discovery) {
    if (atomic_fetch_add(&imports.requests, 1)) return;
    unsigned seen;
    do {
        seen = imports.requests;
        do scan_new_libraries(discovery);
        while (imports.is_stale);
    } while (!atomic_compare_exchange_strong(&imports.requests, &seen, 0));
}

void imports_rebind(enum discovery discovery) {
    if (recorder.enabled && !recorder.exiting) scan_for_all(discovery);
}

/* After tracing has been turned on or off. */
void imports_review(void) {
    imports.is_stale = true;
    scan_for_all(JUST_LOADED);
}
