/* Only the strands in use are touched, since most programs have one. */
#include "base/vector_clock.h"

bool clock_covers(const struct clock *clock, size_t strand, uint64_t number) {
    return strand < clock->width && clock->at[strand] >= number;
}

void clock_widen(struct clock *clock, size_t width) {
    while (clock->width < width) clock->at[clock->width++] = 0;
}

void clock_join(struct clock *into, const struct clock *from) {
    clock_widen(into, from->width);
    for (size_t strand = 0; strand < from->width; strand++)
        if (into->at[strand] < from->at[strand]) into->at[strand] = from->at[strand];
}

void clock_copy(struct clock *to, const struct clock *from) {
    to->width = 0;
    clock_join(to, from);
}
