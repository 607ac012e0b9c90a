// Node unloads an addon when the last worker that loaded it ends. Our threads outlive workers, so
// starting one also pins this library in memory.
#include "threads.h"

static const char inside_this_library = 0;

#ifdef _WIN32

static DWORD WINAPI enter(void *run) {
  ((void (*)(void))run)();
  return 0;
}

bool start_thread(void (*run)(void)) {
  HMODULE library;
  const DWORD pin = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
  if (!GetModuleHandleExA(pin, &inside_this_library, &library)) return false;
  const HANDLE thread = CreateThread(NULL, 0, enter, (void *)run, 0, NULL);
  return thread != NULL && CloseHandle(thread);
}

void reserve_own_core(bool reserved) {
  (void)reserved;
}

double now_microseconds(void) {
  LARGE_INTEGER ticks, frequency;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&frequency);
  return 1e6 * (double)ticks.QuadPart / (double)frequency.QuadPart;
}

#else

#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

static pthread_t threads[MAX_THREADS];
static size_t thread_count;

static void *enter(void *run) {
  ((void (*)(void))run)();
  return NULL;
}

bool start_thread(void (*run)(void)) {
  Dl_info library;
  if (dladdr(&inside_this_library, &library)) {
    dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
  // The new thread inherits the mask, and so never takes a signal that is meant for Node.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const bool started = pthread_create(&threads[thread_count], NULL, enter, (void *)run) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (started) pthread_detach(threads[thread_count++]);
  return started;
}

// Linux often wakes a thread on the core that woke it, above all in a virtual machine, and a copy
// is over before it moves one of the two.
void reserve_own_core(bool reserved) {
#if defined(__linux__) && !defined(__ANDROID__)
  static int avoided = -1;
  static size_t told;
  const int core = reserved ? sched_getcpu() : -1;
  cpu_set_t allowed;
  if (core == avoided && told == thread_count) return;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  if (core >= 0 && CPU_COUNT(&allowed) > 1) CPU_CLR(core, &allowed);
  for (told = 0; told < thread_count; told++) {
    pthread_setaffinity_np(threads[told], sizeof allowed, &allowed);
  }
  avoided = core;
#else
  (void)reserved;
#endif
}

double now_microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

#endif
