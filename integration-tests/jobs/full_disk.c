// Preloaded into a job, this gives it a full disk with no need to mount one. The process may write
// FULL_DISK_ROOM bytes to files under FULL_DISK_DIRECTORY, and then gets ENOSPC.
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_on_the_disk(int descriptor) {
  const char* directory = getenv("FULL_DISK_DIRECTORY");
  char link[32];
  char path[PATH_MAX] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return readlink(link, path, sizeof path - 1) > 0 &&
         strncmp(path, directory, strlen(directory)) == 0;
}

ssize_t write(int descriptor, const void* bytes, size_t size) {
  static atomic_size_t asked;
  if (size > 0 && is_on_the_disk(descriptor)) {
    const size_t room = strtoul(getenv("FULL_DISK_ROOM"), NULL, 10);
    const size_t used = atomic_fetch_add(&asked, size);
    if (used >= room) {
      errno = ENOSPC;
      return -1;
    }
    if (size > room - used) size = room - used;
  }
  return syscall(SYS_write, descriptor, bytes, size);
}
