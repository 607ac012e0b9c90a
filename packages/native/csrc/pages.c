#include "pages.h"

#ifdef __linux__

#include <sys/mman.h>
#include <unistd.h>

void advise_huge_pages(uint8_t *bytes, size_t length) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const uintptr_t start = divide_up((uintptr_t)bytes, page) * page;
  const uintptr_t end = ((uintptr_t)bytes + length) / page * page;
  if (start < end) madvise((void *)start, end - start, MADV_HUGEPAGE);
}

#else

// macOS and Windows give huge pages only to whoever allocates, and here that is V8.
void advise_huge_pages(uint8_t *bytes, size_t length) {
  (void)bytes;
  (void)length;
}

#endif
