// The caller works too, and never waits for a helper that has not taken a task, so a job finishes
// even if every helper is busy or none could be started.
//
// Each thread has a lane of consecutive tasks, and then takes from the far end of the longest lane.
// That keeps two threads from faulting in, and both zeroing, the same huge page.
#include "pool.h"

#include "stream.h"
#include "threads.h"

// About what it costs to sleep and be woken.
#define SPIN_MICROSECONDS 50

typedef struct {
  size_t next, end;
} Lane;

// On its caller's stack. The lock guards every field.
typedef struct Shift {
  const Job *job;
  Lane lanes[MAX_THREADS];
  size_t lane_count, lanes_taken;
  Counter helpers_at_work;
  struct Shift *next;
} Shift;

static Lock lock = LOCK_INITIALIZER;
static Condition shift_opened = CONDITION_INITIALIZER, helper_left = CONDITION_INITIALIZER;
static Shift *shifts;
static Counter free_lanes;
static size_t helper_count;

static void run_task(const Job *job, size_t task, size_t lane) {
  if (job->bundles == NULL) {
    move_runs(job, task);
  } else {
    const uintptr_t aligned = divide_up((uintptr_t)job->scratch, LINE_BYTES) * LINE_BYTES;
    move_tiles(job, task, (uint8_t *)(aligned + lane * job->scratch_bytes));
  }
  if (job->stream) stream_fence();
}

static bool take_task(Shift *shift, size_t lane, size_t *task) {
  Lane *longest = &shift->lanes[lane];
  if (longest->next < longest->end) {
    *task = longest->next++;
    return true;
  }
  for (Lane *other = shift->lanes; other < shift->lanes + shift->lane_count; other++) {
    if (other->end - other->next > longest->end - longest->next) longest = other;
  }
  if (longest->next == longest->end) return false;
  *task = --longest->end;
  return true;
}

// This and all that follow are entered and left with the lock held.
static void work(Shift *shift, size_t lane) {
  for (size_t task; take_task(shift, lane, &task);) {
    lock_release(&lock);
    run_task(shift->job, task, lane);
    lock_acquire(&lock);
  }
}

// Watches briefly for a counter to become positive, or zero, and says whether it did.
static bool spin_until(const Counter *counter, bool positive) {
  if ((*counter > 0) == positive) return true;
  lock_release(&lock);
  const double deadline = now_microseconds() + SPIN_MICROSECONDS;
  while ((*counter > 0) != positive && now_microseconds() < deadline) continue;
  lock_acquire(&lock);
  return (*counter > 0) == positive;
}

static void help(void) {
  lock_acquire(&lock);
  for (;;) {
    spin_until(&free_lanes, true);
    while (free_lanes == 0) condition_wait(&shift_opened, &lock);
    Shift *shift = shifts;
    while (shift->lanes_taken == shift->lane_count) shift = shift->next;
    free_lanes--;
    shift->helpers_at_work++;
    work(shift, shift->lanes_taken++);
    if (--shift->helpers_at_work == 0) condition_wake_all(&helper_left);
  }
}

static void open_shift(Shift *shift) {
  const size_t wanted = shift->lane_count - 1;
  while (helper_count < wanted && start_thread(help)) helper_count++;
  if (shifts == NULL) reserve_own_core(true);
  shift->next = shifts;
  shifts = shift;
  free_lanes += (long)wanted;
  for (size_t i = 0; i < wanted; i++) condition_wake_one(&shift_opened);
}

static void close_shift(Shift *shift) {
  Shift **link = &shifts;
  while (*link != shift) link = &(*link)->next;
  *link = shift->next;
  free_lanes -= (long)(shift->lane_count - shift->lanes_taken);
  if (spin_until(&shift->helpers_at_work, false)) return;
  // A helper may be waiting for a busy core, and this one is about to be free.
  reserve_own_core(false);
  while (shift->helpers_at_work > 0) condition_wait(&helper_left, &lock);
}

// Where share number `index` begins, when `total` is cut into `shares`.
static size_t share_start(size_t total, size_t index, size_t shares) {
  return total / shares * index + lesser(total % shares, index);
}

void run_job(const Job *job, size_t slice, size_t slices) {
  const size_t first = share_start(job->task_count, slice, slices);
  const size_t count = share_start(job->task_count, slice + 1, slices) - first;
  const size_t lanes = lesser(job->threads, count);
  if (lanes <= 1) {
    for (size_t task = first; task < first + count; task++) run_task(job, task, 0);
    return;
  }
  Shift shift = {.job = job, .lane_count = lanes, .lanes_taken = 1};
  for (size_t lane = 0; lane < lanes; lane++) {
    shift.lanes[lane].next = first + share_start(count, lane, lanes);
    shift.lanes[lane].end = first + share_start(count, lane + 1, lanes);
  }
  lock_acquire(&lock);
  open_shift(&shift);
  work(&shift, 0);
  close_shift(&shift);
  lock_release(&lock);
}
