// librdkafka uses C11 threads, which ThreadSanitizer does not intercept, and so crashes under it.
// These stand in for glibc's, whose types have the layout of the pthread ones.
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <threads.h>

#define MUTEX(m) ((pthread_mutex_t*)(m))
#define CONDITION(c) ((pthread_cond_t*)(c))

static int outcome(int error) {
  if (error == 0) return thrd_success;
  if (error == ETIMEDOUT) return thrd_timedout;
  return error == EBUSY ? thrd_busy : thrd_error;
}

struct Launch {
  thrd_start_t function;
  void* argument;
};

static void* run(void* owned) {
  const struct Launch launch = *(struct Launch*)owned;
  free(owned);
  return (void*)(intptr_t)launch.function(launch.argument);
}

int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  struct Launch* launch = malloc(sizeof *launch);
  if (launch == NULL) return thrd_nomem;
  *launch = (struct Launch){function, argument};
  const int error = pthread_create(thread, NULL, run, launch);
  if (error != 0) free(launch);
  return outcome(error);
}

int thrd_join(thrd_t thread, int* result) {
  void* returned = NULL;
  const int error = pthread_join(thread, &returned);
  if (result != NULL) *result = (int)(intptr_t)returned;
  return outcome(error);
}

int thrd_detach(thrd_t thread) { return outcome(pthread_detach(thread)); }
void call_once(once_flag* flag, void (*once)(void)) { pthread_once((pthread_once_t*)flag, once); }

int mtx_init(mtx_t* mutex, int type) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  if (type & mtx_recursive) pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  return outcome(pthread_mutex_init(MUTEX(mutex), &attributes));
}

void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy(MUTEX(mutex)); }
int mtx_lock(mtx_t* mutex) { return outcome(pthread_mutex_lock(MUTEX(mutex))); }
int mtx_trylock(mtx_t* mutex) { return outcome(pthread_mutex_trylock(MUTEX(mutex))); }
int mtx_unlock(mtx_t* mutex) { return outcome(pthread_mutex_unlock(MUTEX(mutex))); }

int cnd_init(cnd_t* cond) { return outcome(pthread_cond_init(CONDITION(cond), NULL)); }
void cnd_destroy(cnd_t* cond) { pthread_cond_destroy(CONDITION(cond)); }
int cnd_signal(cnd_t* cond) { return outcome(pthread_cond_signal(CONDITION(cond))); }
int cnd_broadcast(cnd_t* cond) { return outcome(pthread_cond_broadcast(CONDITION(cond))); }

int cnd_wait(cnd_t* cond, mtx_t* mutex) {
  return outcome(pthread_cond_wait(CONDITION(cond), MUTEX(mutex)));
}

int cnd_timedwait(cnd_t* cond, mtx_t* mutex, const struct timespec* deadline) {
  return outcome(pthread_cond_timedwait(CONDITION(cond), MUTEX(mutex), deadline));
}
