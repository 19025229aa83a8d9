// bin/tine of the tarball and the wheel. It is linked statically, so it runs where there is no
// libc, and it starts the real command with the loader and the libraries that came with it.

#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kCannotRun = 127 };

static _Noreturn void fail(const char* action, const char* path) {
  fprintf(stderr, "tine: cannot %s %s: %s\n", action, path, strerror(errno));
  exit(kCannotRun);
}

// The directory above bin/, by the real path, so that a symbolic link to this file works.
static char* find_prefix(void) {
  char* const path = realpath("/proc/self/exe", NULL);
  if (path == NULL) fail("find itself, since it cannot read", "/proc/self/exe");
  for (int level = 0; level < 2; ++level) {
    char* const slash = strrchr(path, '/');
    if (slash != NULL) *slash = '\0';
  }
  return path;
}

static char* under(const char* prefix, const char* name) {
  char* path = NULL;
  if (asprintf(&path, "%s/%s", prefix, name) < 0) fail("make a path for", name);
  return path;
}

// Sets the variable to the first path that exists, unless it is set already.
static void provide(const char* variable, const char* const* paths) {
  while (*paths != NULL && access(*paths, R_OK) != 0) ++paths;
  if (*paths != NULL) setenv(variable, *paths, 0);
}

int main(int argc, char** argv) {
  const char* const prefix = find_prefix();

  // The machine's own data come first, since its updates keep them current.
  provide("TZDIR",
          (const char*[]){"/usr/share/zoneinfo", under(prefix, "share/tine/zoneinfo"), NULL});
  provide("SSL_CERT_FILE",
          (const char*[]){"/etc/ssl/certs/ca-certificates.crt",  // Debian, Alpine
                          "/etc/pki/tls/certs/ca-bundle.crt",    // Red Hat
                          "/etc/ssl/ca-bundle.pem",              // SUSE
                          "/etc/ssl/cert.pem", under(prefix, "share/tine/authorities.pem"), NULL});
  setenv("TERMINFO_DIRS", "/etc/terminfo:/lib/terminfo:/usr/share/terminfo", 0);

  // LD_LIBRARY_PATH would give these libraries to every program that the command starts. The
  // loader splits its path at colons, so it expands $ORIGIN itself.
  char* const loader = under(prefix, "lib/tine/ld-linux-x86-64.so.2");
  char* const start[] = {loader,
                         "--inhibit-cache",
                         "--library-path",
                         "$ORIGIN",
                         "--argv0",
                         argc > 0 ? argv[0] : "tine",
                         under(prefix, "lib/tine/tine")};
  char** const words = calloc(sizeof start / sizeof *start + argc + 1, sizeof *words);
  if (words == NULL) fail("run", loader);
  char** next = mempcpy(words, start, sizeof start);
  for (int number = 1; number < argc; ++number) *next++ = argv[number];
  execv(loader, words);
  fail("run", loader);
}
