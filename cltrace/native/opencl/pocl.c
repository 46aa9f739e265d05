/* PoCL compiles a kernel at its first launch, while the launch reads as running, and then loads it
 * as a library. So the time before that load is not the kernel's. Unlocked. */
#include "opencl/pocl.h"

#include <link.h>
#include <stdio.h>
#include <string.h>

#include "base/libraries.h"
#include "base/text.h"

/* Such a library is CACHE/.../KERNEL/SIZES/KERNEL.so. */
static int visit(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    struct pocl_load *load = data;
    if (info->dlpi_adds == load->before) return 1;
    load->count = info->dlpi_adds;
    const char *name = base_name(info->dlpi_name);
    char folder[MAX_NAME + 3];
    int length = (int)strlen(name) - 3;
    if (starts_with(name, "cltrace_")) return 0; /* the recorder's own */
    if (!ends_with(name, ".so") || length > MAX_NAME) return 0;
    (void)snprintf(folder, sizeof folder, "/%.*s/", length, name);
    if (!strstr(info->dlpi_name, folder)) return 0;
    (void)snprintf(load->kernel, sizeof load->kernel, "%.*s", length, name);
    load->address = info->dlpi_addr;
    return 0;
}

void pocl_find_newest_kernel(struct pocl_load *load) { libraries_each(visit, load); }
