/* A layer in which an event's release waits for another thread's blocking read, as in some drivers.
 */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "program/opencl.h"

enum { RELEASE_EVENT = 44, READ_BUFFER = 48, SLOTS = 149, API_VERSION = 100 };

static void *below[SLOTS], *own[SLOTS];
static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER;

static int read_buffer(void *queue, void *buffer, uint32_t blocks, size_t offset, size_t size,
                       void *host, WAITS) {
    pthread_mutex_lock(&reading);
    close(creat("reading", 0600));
    int code = ((__typeof__(&clEnqueueReadBuffer))below[READ_BUFFER])(
        queue, buffer, blocks, offset, size, host, count, waits, event);
    pthread_mutex_unlock(&reading);
    return code;
}

static int release_event(void *event) {
    pthread_mutex_lock(&reading);
    pthread_mutex_unlock(&reading);
    return ((__typeof__(&clReleaseEvent))below[RELEASE_EVENT])(event);
}

int clGetLayerInfo(uint32_t name, size_t room, int *answer, size_t *size) {
    (void)name, (void)room, (void)size;
    *answer = API_VERSION;
    return 0;
}

int clInitLayer(uint32_t count, void *const *given, uint32_t *own_count, void ***table) {
    *own_count = count < SLOTS ? count : SLOTS;
    memcpy((void *)below, (const void *)given, *own_count * sizeof *given);
    memcpy((void *)own, (const void *)below, sizeof own);
    own[READ_BUFFER] = read_buffer;
    own[RELEASE_EVENT] = release_event;
    *table = own;
    return 0;
}

int clInitLayerWithProperties(uint32_t count, void *const *given, uint32_t *own_count,
                              void ***table, const void *properties) {
    (void)properties;
    return clInitLayer(count, given, own_count, table);
}

int clDeinitLayer(void) { return 0; }
