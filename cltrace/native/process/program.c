/* What the Python program is called. Never the rest of its command line: that may hold secrets. */
#include "process/program.h"

#include <stdio.h>
#include <string.h>

#include "base/lock.h"
#include "process/cpython.h"

static struct {
    char name[MAX_NAME + 1], pyopencl_version[32];
    atomic_bool is_inline;
} program;

static void cut_ending(char *text, const char *ending) {
    if (ends_with(text, ending)) text[strlen(text) - strlen(ending)] = '\0';
}

static void set_name(const char *path) {
    const char *name = *base_name(path) && *path != '-' ? base_name(path) : "python";
    lock();
    (void)snprintf(program.name, sizeof program.name, "%.*s", MAX_NAME, name);
    unlock();
}

static char *after(char *argument) { return argument + strlen(argument) + 1; }

void program_read_command_line(void) {
    enum { MOST = 4096 };
    char arguments[MOST + 4] = "";
    read_start("/proc/self/cmdline", arguments, MOST);
    if (!starts_with(base_name(arguments), "python")) return; /* else they are another program's */
    char *each = after(arguments), option = 0;
    for (; *each == '-' && each[1]; each = after(each)) {
        char *letter = each[1] == '-' ? NULL : strpbrk(each, "cmWX"); /* these take a value */
        if (!letter) continue;
        option = *letter;
        each = letter[1] ? letter + 1 : after(each);
        if (option == 'c' || option == 'm') break;
    }
    program.is_inline = option == 'c';
    cut_ending(each, ".py");
    set_name(program.is_inline ? "" : each);
}

void program_ask_python(void) {
    char name[MAX_PATH + 1], version[sizeof program.pyopencl_version];
    struct pending_error error = put_error_aside();
    copy_attribute(module_global("__main__", "__spec__"), "name", name, sizeof name);
    cut_ending(name, ".__main__");
    if (!*name || strcmp(name, "__main__") == 0) {
        void *arguments = python.PySys_GetObject("argv");
        copy_text(arguments ? python.PyList_GetItem(arguments, 0) : NULL, name, sizeof name);
        cut_ending(name, ".py");
    }
    copy_text(module_global("pyopencl", "VERSION_TEXT"), version, sizeof version);
    put_error_back(error);
    if (strcmp(name, "-m") != 0) set_name(name); /* as it is until the module has been found */
    lock();
    memcpy(program.pyopencl_version, version, sizeof version);
    unlock();
}

bool program_is_inline(void) { return program.is_inline; }

const char *program_name(void) { return program.name; }

void program_add_versions(struct text *json) {
    if (!python.is_found) return;
    const char *version = python.Py_GetVersion();
    text_field(json, "python", version, strcspn(version, " "));
    if (*program.pyopencl_version) text_field(json, "pyopencl", program.pyopencl_version, MAX_NAME);
}
