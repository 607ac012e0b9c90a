#pragma once

#include "job.h"

// Runs one of `slices` equal shares of a planned job, on the calling thread and on the process's
// pool, and returns when it is done. Any number of threads may call at once.
void run_job(const Job *job, size_t slice, size_t slices);
