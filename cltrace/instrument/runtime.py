"""The OpenCL C that goes before a checked kernel, and the report that it writes.

native/debug/reports.h spells the same layout.
"""

from string import Template

# A report has a slot for each mistake. A slot's first entry is the first bad access. The others are
# a ring of those that each reached further than all before them, so a reader takes the furthest
# whose checksum is right.
SLOTS, ENTRIES, MAX_SVM = 32, 64, 4096
# A slot's key is its site, its memory and its kind.
PAST_END, BEFORE_START, MISALIGNED = 1, 2, 3
KIND_BITS, MEMORY_BITS, SITE_BITS = 2, 11, 19
# Memories that every kernel has.
NOWHERE, NULL, SVM = 0, 1, 2
# After so many bad accesses, a work-item leaves the loops that their zeros could make endless.
MAX_STRAYS = 4096

_PRELUDE = Template("""\
typedef struct { ulong offset, size, length, work_item[3], checksum; } clt_entry;
typedef struct { uint key, reach, count, unused; clt_entry entries[$ENTRIES]; } clt_slot;
typedef struct {
    uint has_strays, has_strangers;
    clt_slot slots[$SLOTS];
    ulong trusts_strangers, svm_count, svm[$MAX_SVM][2];
} clt_report;
/* The memory that a pointer came from. `low_bits` are the pointer's, until it is cast. Then
 * its alignment is counted from `aligned_at`. */
typedef struct {
    ulong start, size;
    uint memory, low_bits, was_cast, guessed_space, aligned_at;
} clt_range;
typedef struct {
    __global clt_report *report;
    uint strays;
    clt_range returned;
    __private clt_range *known;
    uint makers[2]; /* for non_finite.py */
} clt_context;

#define CLT_INLINE $static __attribute__((always_inline))
#define CLT_RARE $static __attribute__((noinline))

CLT_INLINE clt_range clt_range_of(ulong start, ulong size, uint memory, uint low_bits) {
    clt_range range = {start, size, memory, low_bits, 0, 0, 0};
    return range;
}

CLT_INLINE clt_range clt_aligned(clt_range range) {
    range.aligned_at = (uint)range.start;
    return range;
}

CLT_INLINE clt_range clt_cast(clt_range range) {
    range.was_cast = 1;
    return range;
}

CLT_RARE void clt_note(__global clt_report *report, uint key, ulong offset, ulong size,
                       ulong length, ulong x, ulong y, ulong z) {
    ulong distance = (long)offset < 0 ? -offset : offset + size - length;
    if (key & $MISALIGNED) distance = 1;
    else key |= (long)offset < 0 ? $BEFORE_START : $PAST_END;
    uint reach = distance > 0xffffffffUL ? 0xffffffffU : (uint)distance;
    for (uint tries = 0; tries < $SLOTS; tries++) {
        volatile __global clt_slot *slot = &report->slots[(key / 4 + tries) % $SLOTS];
        uint owner = slot->key;
        if (!owner) owner = atomic_cmpxchg(&slot->key, 0, key);
        if (owner && owner != key) continue;
        if (slot->reach >= reach || atomic_max(&slot->reach, reach) >= reach) return;
        uint count = atomic_inc(&slot->count);
        volatile __global clt_entry *entry = &slot->entries[count ? 1 + count % ($ENTRIES - 1) : 0];
        entry->offset = offset, entry->size = size, entry->length = length;
        entry->work_item[0] = x, entry->work_item[1] = y, entry->work_item[2] = z;
        entry->checksum = 1 + offset + 3 * size + 5 * length + 7 * x + 11 * y + 13 * z;
        report->has_strays = 1;
        return;
    }
}

#if $known_count
/* Of all that the launch was given, the memory that holds these bytes. */
CLT_RARE clt_range clt_find(__global clt_report *report, __private clt_range *known, uint space,
                            ulong address, ulong size) {
    clt_range found = clt_range_of(0, 0, address < 4096 ? $NULL : $NOWHERE, 0);
    for (uint i = 0; i < $known_count + (space == 1 ? report->svm_count : 0); i++) {
        clt_range each = i < $known_count ? known[i] : found;
        if (i < $known_count && each.guessed_space != space) continue;
        if (i >= $known_count)
            each = clt_range_of(report->svm[i - $known_count][0], report->svm[i - $known_count][1],
                                $SVM, 0);
        if (each.size >= size && address - each.start <= each.size - size) return each;
    }
    return found;
}

/* For a pointer that comes from memory or from a number. */
CLT_INLINE clt_range clt_guess(__private clt_context *clt, uint space, ulong address) {
    clt_range range = clt_find(clt->report, clt->known, space, address, 1);
    if (range.memory == $NOWHERE) range = clt_find(clt->report, clt->known, space, address, 0);
    if ($may_meet_strangers && range.memory == $NOWHERE && clt->report->trusts_strangers) {
        clt->report->has_strangers = 1;
        range.size = ~0UL;
    }
    range.was_cast = 1, range.guessed_space = space;
    return range;
}
#endif

CLT_INLINE bool clt_allows(__private clt_context *clt, uint site, clt_range range, ulong address,
                           ulong size, uint alignment) {
    $padding
    ulong offset = address - range.start;
    uint low_bits = range.was_cast ? (uint)address - range.aligned_at : range.low_bits;
    uint odd_bits = low_bits & (alignment - 1);
    ulong room = range.size >= size && !odd_bits ? range.size - size + 1 : 0;
    if (__builtin_expect(offset < room, 1)) return true;
    bool is_inside = range.size >= size && offset <= range.size - size;
#if $known_count
    if (range.guessed_space && !odd_bits &&
        clt_find(clt->report, clt->known, range.guessed_space, address, size).size)
        return true;
#endif
    clt->strays++;
    uint key = (site << $MEMORY_BITS | range.memory) << $KIND_BITS | (is_inside ? $MISALIGNED : 0);
    clt_note(clt->report, key, offset, size, range.size, get_global_id(0), get_global_id(1),
             get_global_id(2));
    return false;
}

/* One access in a loop, by a 32-bit index into an argument. Its indexes are counted from the first
 * that is valid, so that one comparison does for both ends. */
typedef struct {
    clt_range range;
    ulong address;
    uint site, size, alignment, is_signed, before, last, has_room, furthest, has_run;
} clt_tally;

CLT_INLINE clt_tally clt_tally_of(uint site, clt_range range, ulong address, uint size,
                                  uint alignment, uint is_signed) {
    ulong before = is_signed ? min((address - range.start) / size, 1UL << 31) : 0;
    ulong count = before + min((range.start + range.size - address) / size, 1UL << 32 - is_signed);
    uint has_room = count && !(range.low_bits & (alignment - 1));
    clt_tally tally = {range, address, site, size, alignment, is_signed, (uint)before,
                       (uint)(count - 1), has_room, 0, 0};
    return tally;
}

CLT_INLINE bool clt_counts(__private clt_tally *tally, uint index) {
    $padding
    uint from_first = index + tally->before;
    tally->furthest = from_first > tally->furthest ? from_first : tally->furthest;
    tally->has_run = 1;
    return (from_first <= tally->last) & (tally->has_room != 0);
}

CLT_INLINE void clt_settle(__private clt_context *clt, __private clt_tally *tally) {
    uint index = tally->furthest - tally->before;
    long offset = (tally->is_signed ? (long)(int)index : (long)index) * tally->size;
    if (tally->has_run)
        clt_allows(clt, tally->site, tally->range, tally->address + offset, tally->size,
                   tally->alignment);
}

#define CLT_SETTLE ($settling(void)0)
""")


def prelude(
    *, version: int, tallies: list[str], known_count: int, may_meet_strangers: bool, pads: bool
) -> str:
    """`known_count` is how many memories a pointer of unknown origin is compared with.

    A stranger is an address in none of them, which may be valid all the same. PoCL takes a branch
    that comes straight after a barrier for the whole group's, so `pads` puts something between.
    """
    constants = {name: value for name, value in globals().items() if name.isupper()}
    return _PRELUDE.substitute(
        constants,
        static="static" if version >= 120 else "",
        settling="".join(f"clt_settle(clt_own, &{each}), " for each in tallies),
        padding='__asm__ volatile("");' * pads,
        known_count=known_count,
        may_meet_strangers=int(may_meet_strangers),
    )
