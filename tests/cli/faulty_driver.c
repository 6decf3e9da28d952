/* Stands in for libvulkan.so.1, passes every call on to the real one in REAL_LOADER, and injects the fault that
 * FAULT names once a file exists at FAULT_AFTER. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OUT_OF_DEVICE_MEMORY = -2, DEVICE_LOST = -4 };

enum { TRANSFER_SOURCE = 1, TRANSFER_DESTINATION = 2 };
enum { STAGING_HEAP_BYTES = 17 << 20, MOST_STAGING_BUFFERS = 1 << 16 };

/* The first fields of VkBufferCreateInfo and of VkSubmitInfo. */
typedef struct { int type; void *next; uint32_t flags; uint64_t size; uint32_t usage; } BufferInfo;
typedef struct { int type; void *next; uint32_t waits; void *semaphores, *stages; uint32_t command_buffers; } SubmitInfo;

typedef void *(*Lookup)(void *, const char *);
static Lookup device_lookup;
static int (*submit)(void *, uint32_t, SubmitInfo *, void *);
static int (*wait_for)(void *, void *, uint64_t);
static int (*create_buffer)(void *, void *, void *, void *);
static void (*get_properties)(void *, uint32_t *);
static void (*destroy_buffer)(void *, uint64_t, void *);
static void (*dispatch)(void *, uint32_t, uint32_t, uint32_t);

/* Whether the next submission has work, or a read-back. */
static int has_work, has_read_back;
static struct { uint64_t buffer, size; } staging[MOST_STAGING_BUFFERS];
static uint64_t staged_bytes;

static int fails(const char *fault) {
    return !strcmp(getenv("FAULT"), fault) && !access(getenv("FAULT_AFTER"), F_OK);
}

/* One submission is said to succeed and does nothing, like a command buffer that fails on Metal. */
static int faulty_submit(void *queue, uint32_t count, SubmitInfo *work, void *fence) {
    static int dropped;
    if (!dropped && (fails("drop-upload") || (has_work && fails("drop-work")) ||
                     (has_read_back && fails("drop-read-back")))) {
        work->command_buffers = 0;
        dropped = 1;
    }
    has_work = has_read_back = 0;
    return fails("submit") ? DEVICE_LOST : submit(queue, count, work, fence);
}

static int faulty_wait(void *device, void *semaphores, uint64_t timeout) {
    int result = wait_for(device, semaphores, timeout);
    return fails("wait") ? DEVICE_LOST : result;
}

static int staging_place(uint64_t buffer) {
    int place = 0;
    while (place < MOST_STAGING_BUFFERS && staging[place].buffer != buffer) place++;
    return place;
}

static int faulty_create_buffer(void *device, BufferInfo *description, void *allocator, uint64_t *buffer) {
    /* The only other buffers that are just copied to are the receipts, of four bytes. */
    has_read_back |= description->usage == TRANSFER_DESTINATION && description->size > 4;
    int counted = description->usage == TRANSFER_SOURCE && fails("small-heap");
    if (fails("memory") || (counted && staged_bytes + description->size > STAGING_HEAP_BYTES)) return OUT_OF_DEVICE_MEMORY;
    int result = create_buffer(device, description, allocator, buffer);
    if (counted && !result) {
        int place = staging_place(0);
        if (place == MOST_STAGING_BUFFERS) abort();
        staging[place].buffer = *buffer;
        staged_bytes += staging[place].size = description->size;
    }
    return result;
}

static void faulty_destroy_buffer(void *device, uint64_t buffer, void *allocator) {
    int place = buffer && staged_bytes ? staging_place(buffer) : MOST_STAGING_BUFFERS;
    if (place < MOST_STAGING_BUFFERS) {
        staged_bytes -= staging[place].size;
        staging[place].buffer = 0;
    }
    destroy_buffer(device, buffer, allocator);
}

/* On Metal a pass is a command buffer of its own, and can fail while the copies after it run. */
static void faulty_dispatch(void *commands, uint32_t x, uint32_t y, uint32_t z) {
    has_work = 1;
    if (!fails("drop-passes")) dispatch(commands, x - (x > 1 && fails("workgroup")), y, z);
}

/* The third word of VkPhysicalDeviceProperties is the vendor. */
static void faulty_properties(void *adapter, uint32_t *properties) {
    get_properties(adapter, properties);
    if (fails("nvidia")) properties[2] = 0x10de;
}

#define SWAP(name, real, faulty) \
    if (found && (!strcmp(wanted, name) || !strcmp(wanted, name "KHR"))) return real = found, (void *)faulty

static void *faulty_device_lookup(void *device, const char *wanted) {
    void *found = device_lookup(device, wanted);
    SWAP("vkQueueSubmit", submit, faulty_submit);
    SWAP("vkWaitSemaphores", wait_for, faulty_wait);
    SWAP("vkCreateBuffer", create_buffer, faulty_create_buffer);
    SWAP("vkDestroyBuffer", destroy_buffer, faulty_destroy_buffer);
    SWAP("vkCmdDispatch", dispatch, faulty_dispatch);
    return found;
}

void *vkGetInstanceProcAddr(void *instance, const char *wanted) {
    Lookup lookup = dlsym(dlopen(getenv("REAL_LOADER"), RTLD_NOW), "vkGetInstanceProcAddr");
    void *found = lookup(instance, wanted);
    SWAP("vkGetPhysicalDeviceProperties", get_properties, faulty_properties);
    SWAP("vkGetDeviceProcAddr", device_lookup, faulty_device_lookup);
    return found;
}
