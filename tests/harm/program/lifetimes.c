/* Threads, plugins, children and exits. */
#include "program.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static void *buffer, *gate;
static atomic_bool is_gone, is_loading, is_holding;

static pthread_t start(void *(*run)(void *)) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, run, NULL));
    return thread;
}

static void when_destroyed(void *handle, void *data) { is_gone = handle != data; }

static void release_all(void) {
    if (gate) OK(clSetUserEventStatus(gate, 0) || clReleaseEvent(gate));
    OK(clFinish(queue));
    OK(clReleaseMemObject(buffer) || clReleaseCommandQueue(queue) || clReleaseContext(context));
    WAIT_UNTIL(is_gone);
    puts("the context is gone");
}

void scenario_released_at_exit(void) {
    OK(clSetContextDestructorCallback(context, when_destroyed, NULL));
    buffer = new_buffer(4);
    OK(atexit(release_all));
    fill(queue, buffer);
    OK(clFinish(queue));
    if (!has_option("unfinished")) return;
    gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
}

static void say_goodbye(void) { puts("the exit handler ran"); }

void scenario_main_thread_exits(void) {
    OK(atexit(say_goodbye));
    OK(clFinish(queue) || clReleaseCommandQueue(queue) || clReleaseContext(context));
    pthread_exit(NULL);
}

static pthread_mutex_t registry = PTHREAD_MUTEX_INITIALIZER;

/* The plugin's constructor calls this, and so holds the dynamic linker's lock meanwhile. */
void register_plugin(void) {
    is_loading = true;
    pthread_mutex_lock(&registry);
    pthread_mutex_unlock(&registry);
}

static void *load_plugin(void *unused) {
    WAIT_UNTIL(is_holding);
    return unused ? NULL : dlopen("./plugin.so", RTLD_NOW);
}

/* For long enough that the recorder looks for new libraries. */
void scenario_plugin(void) {
    pthread_t loader = start(load_plugin);
    pthread_mutex_lock(&registry);
    is_holding = true;
    WAIT_UNTIL(is_loading);
    for (int i = 0; i < 1500; i++) OK(clFinish(queue)), yield();
    pthread_mutex_unlock(&registry);
    void *plugin = NULL;
    OK(pthread_join(loader, &plugin));
    OK(((int (*)(void *))dlsym(plugin, "plugin_work"))(queue));
    OK(dlclose(plugin));
    puts("done");
}

void scenario_child(void) {
    OK(clFinish(queue));
    if (!has_option("is_child")) execl("/proc/self/exe", "program", "child", "is_child", NULL);
}

static void *read_behind_gate(void *unused) {
    int value = 0;
    OK(clEnqueueReadBuffer(queue, buffer, true, 0, sizeof value, &value, 1, &gate, NULL));
    printf("read %d\n", value);
    return unused;
}

/* Over slow_release.c, which makes the file as the read begins. */
void scenario_read_beside_enqueues(void) {
    buffer = new_buffer(4);
    gate = clCreateUserEvent(context, NULL);
    pthread_t reader = start(read_behind_gate);
    WAIT_UNTIL(unlink("reading") == 0);
    void *other = new_queue(0), *scratch = new_buffer(4);
    for (int i = has_option("many") ? 17000 : 20; i--;) fill(other, buffer), OK(clFinish(other));
    OK(clReleaseMemObject(scratch) || clReleaseCommandQueue(other));
    OK(clSetUserEventStatus(gate, 0));
    OK(pthread_join(reader, NULL));
}

/* The test makes the recorder say something at the exit. */
void scenario_data_on_descriptor_2(void) {
    close(STDERR_FILENO);
    CHECK(open("data", O_WRONLY | O_CREAT | O_TRUNC, 0600) == STDERR_FILENO);
    CHECK(write(STDERR_FILENO, "results", 7) == 7);
    // NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): the shell finds the file
    OK(system("for each in recordings/*.cltrace; do [ ! -e $each ] || : >$each; done"));
    OK(clFinish(queue));
}
