// Threads, locks and a clock, on POSIX and on Windows.
#pragma once

#include "compiler.h"

#ifdef _WIN32

#include <windows.h>

typedef SRWLOCK Lock;
typedef CONDITION_VARIABLE Condition;
#define LOCK_INITIALIZER SRWLOCK_INIT
#define CONDITION_INITIALIZER CONDITION_VARIABLE_INIT
#define lock_acquire AcquireSRWLockExclusive
#define lock_release ReleaseSRWLockExclusive
#define condition_wait(condition, lock) SleepConditionVariableSRW(condition, lock, INFINITE, 0)
#define condition_wake_one WakeConditionVariable
#define condition_wake_all WakeAllConditionVariable

// A count that is changed under a lock, and may be watched without it.
typedef volatile LONG Counter;

#else

#include <pthread.h>

typedef pthread_mutex_t Lock;
typedef pthread_cond_t Condition;
#define LOCK_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define CONDITION_INITIALIZER PTHREAD_COND_INITIALIZER
#define lock_acquire pthread_mutex_lock
#define lock_release pthread_mutex_unlock
#define condition_wait pthread_cond_wait
#define condition_wake_one pthread_cond_signal
#define condition_wake_all pthread_cond_broadcast

typedef _Atomic long Counter;

#endif

#define MAX_THREADS 64

// Starts a thread that lasts as long as the process. False if the system refuses.
bool start_thread(void (*run)(void));

// Keeps the started threads off the calling thread's core, or lets them back. Neither this nor
// start_thread may be called from two threads at once.
void reserve_own_core(bool reserved);

double now_microseconds(void);
