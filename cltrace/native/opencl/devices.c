/* Describes each device once: what it is, its limits, its address and UUID, and its driver's
 * habits. */
#include "opencl/devices.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/notices.h"
#include "base/text.h"
#include "file/format.h"
#include "file/names.h"
#include "opencl/api.h"
#include "opencl/routes.h"
#include "opencl/staging.h"

static struct {
    struct device known[MAX_DEVICES]; /* the first stands for all that are unknown */
    size_t count;
} devices = {.count = 1};

static const struct {
    const char *key;
    uint32_t query;
} texts[] = {{"name", CL_DEVICE_NAME},
             {"vendor", CL_DEVICE_VENDOR},
             {"driver_version", CL_DRIVER_VERSION},
             {"opencl_version", CL_DEVICE_VERSION}},
  limits[] = {{"global_mem_bytes", CL_DEVICE_GLOBAL_MEM_SIZE},
              {"max_alloc_bytes", CL_DEVICE_MAX_MEM_ALLOC_SIZE},
              {"local_mem_bytes", CL_DEVICE_LOCAL_MEM_SIZE},
              {"max_work_group_size", CL_DEVICE_MAX_WORK_GROUP_SIZE},
              {"compute_units", CL_DEVICE_MAX_COMPUTE_UNITS}};

static void add_trimmed(struct text *json, const char *key, char *answer) {
    const char *start = answer ? answer + strspn(answer, " \t\n") : "";
    size_t size = strnlen(start, MAX_NAME);
    while (size && strchr(" \t\n", start[size - 1])) size--;
    text_field(json, key, start, size);
    free(answer);
}

static bool ask_device(const struct route *route, void *handle, uint32_t query, size_t size,
                       void *answer) {
    return ask(route, SLOT_clGetDeviceInfo, handle, NULL, query, size, answer);
}

/* Domain, bus, device and function. */
static bool ask_pci(const struct route *route, void *handle, const char *extensions,
                    uint32_t place[4], bool *is_partial) {
    if (strstr(extensions, "cl_khr_pci_bus_info") &&
        ask_device(route, handle, CL_DEVICE_PCI_BUS_INFO_KHR, 16, place))
        return true;
    if (strstr(extensions, "cl_nv_device_attribute_query")) {
        ask_device(route, handle, CL_DEVICE_PCI_DOMAIN_ID_NV, 4, &place[0]);
        return ask_device(route, handle, CL_DEVICE_PCI_BUS_ID_NV, 4, &place[1]) &&
               ask_device(route, handle, CL_DEVICE_PCI_SLOT_ID_NV, 4, &place[2]);
    }
    _Alignas(4) uint8_t topology[24] = {0};
    if (!strstr(extensions, "cl_amd_device_attribute_query") ||
        !ask_device(route, handle, CL_DEVICE_TOPOLOGY_AMD, sizeof topology, topology))
        return false;
    for (size_t i = 1; i < 4; i++) place[i] = topology[20 + i];
    *is_partial = true; /* it has no domain, and the function may be a partition's number */
    return true;
}

/* NVIDIA's is spelt as NVML and dcgm-exporter have it. */
static void add_uuid(const struct route *route, void *handle, const char *extensions,
                     struct text *json) {
    uint8_t uuid[16] = {0}, blank[sizeof uuid] = {0};
    if (!strstr(extensions, "cl_khr_device_uuid") ||
        !ask_device(route, handle, CL_DEVICE_UUID_KHR, sizeof uuid, uuid) ||
        memcmp(uuid, blank, sizeof uuid) == 0)
        return;
    text_add(json, ",\"uuid\":\"%s", strstr(extensions, "cl_nv_") ? "GPU-" : "");
    for (size_t i = 0; i < sizeof uuid; i++)
        text_add(json, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", uuid[i]);
    text_add(json, "\"");
}

static void describe(const struct route *route, struct device *device, bool is_gpu,
                     struct text *json) {
    void *handle = device->handle;
    enum slot slot = SLOT_clGetDeviceInfo;
    for (size_t i = 0; i < LENGTH(texts); i++)
        add_trimmed(json, texts[i].key, ask_all(route, slot, handle, NULL, texts[i].query));
    void *platform = ask_word(route, slot, handle, CL_DEVICE_PLATFORM).pointer;
    add_trimmed(json, "platform",
                ask_all(route, SLOT_clGetPlatformInfo, platform, NULL, CL_PLATFORM_NAME));
    for (size_t i = 0; i < LENGTH(limits); i++) {
        size_t limit = ask_word(route, slot, handle, limits[i].query).size;
        if (limit) text_add(json, ",\"%s\":%zu", limits[i].key, limit);
        if (limits[i].query == CL_DEVICE_GLOBAL_MEM_SIZE) device->memory_bytes = limit;
        if (limits[i].query == CL_DEVICE_MAX_MEM_ALLOC_SIZE) device->max_alloc_bytes = limit;
        if (limits[i].query == CL_DEVICE_LOCAL_MEM_SIZE) device->local_mem_bytes = limit;
    }
    size_t sides[3];
    if (ask_device(route, handle, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sides, sides))
        text_add(json, ",\"max_work_item_sizes\":[%zu,%zu,%zu]", sides[0], sides[1], sides[2]);
    text_add(json, ",\"is_gpu\":%s", is_gpu ? "true" : "false");
    char *extensions = ask_all(route, slot, handle, NULL, CL_DEVICE_EXTENSIONS);
    uint32_t place[4] = {0};
    bool is_partial = false;
    if (extensions && ask_pci(route, handle, extensions, place, &is_partial))
        (void)snprintf(device->pci, sizeof device->pci, "%04x:%02x:%02x.%x", place[0], place[1],
                       place[2], place[3]);
    if (*device->pci) text_field(json, "pci", device->pci, sizeof device->pci);
    if (is_partial) text_add(json, ",\"pci_is_partial\":true");
    if (extensions) add_uuid(route, handle, extensions, json);
    free(extensions);
}

static struct device *find(const void *handle) {
    for (size_t i = 0; i < devices.count; i++)
        if (devices.known[i].handle == handle) return &devices.known[i];
    if (devices.count < MAX_DEVICES) return NULL;
    SAY_ONCE("more than %d devices are in use; further ones are recorded as unknown",
             MAX_DEVICES - 1);
    return devices.known;
}

const struct device *device_numbered(uint8_t number) {
    for (size_t i = 0; i < devices.count; i++)
        if (devices.known[i].number == number) return &devices.known[i];
    return devices.known;
}

struct device *device_of(const struct route *route, void *handle) {
    struct device *known = find(handle);
    if (known) return known;
    size_t type = ask_word(route, SLOT_clGetDeviceInfo, handle, CL_DEVICE_TYPE).size;
    if (!type) return devices.known;
    struct device device = {.handle = handle, .is_cpu = type & CL_DEVICE_TYPE_CPU};
    char *vendor = ask_all(route, SLOT_clGetDeviceInfo, handle, NULL, CL_DEVICE_VENDOR);
    device.errors_are_sticky = vendor && strstr(vendor, "NVIDIA");
    free(vendor);
    /* AMD's and Intel's do, by their source. Of other GPUs it is not known that they do not. */
    device.queries_flush = type & CL_DEVICE_TYPE_GPU && !device.errors_are_sticky;
    struct text json = TEXT(4096);
    describe(route, &device, type & CL_DEVICE_TYPE_GPU, &json);
    if (device.errors_are_sticky && !device.is_cpu)
        device.link_rate = staging_link_rate(device.pci);
    known = find(handle); /* another thread may have been quicker */
    if (known) return known;
    device.number = (uint8_t)name_define(NAME_DEVICE, &json);
    devices.known[devices.count] = device;
    return &devices.known[devices.count++];
}
