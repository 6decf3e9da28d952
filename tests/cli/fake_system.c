/* Preloaded, it has the process read its `cgroup`, its `mountinfo` and the NVIDIA driver's `version` from the working
   folder, and not from /proc. Like NFS without its lock service, it has no locks. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

int open64(const char *path, int flags, unsigned mode) {
    int (*real)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
    const char *faked[] = {"/proc/*/cgroup", "/proc/*/mountinfo", "/proc/driver/nvidia/version"};
    for (int k = 0; k < 3; k++)
        if (!fnmatch(faked[k], path, 0)) path = strrchr(path, '/') + 1;
    return real(path, flags, mode);
}

int flock(int file, int operation) {
    errno = ENOLCK;
    return -1;
}
