/* Allocates known amounts in each way, and checks that the allocator still keeps its contract. */

#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#undef NDEBUG
#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-assert-side-effect, *.Malloc, *.UnixAPI): it leaks on purpose. */
static volatile size_t too_much = SIZE_MAX - 4;

static void use_malloc(void) {
  for (int i = 0; i < 7; ++i) {
    char* const block = malloc(1000);
    for (size_t left = malloc_usable_size(block); left != 0; --left) block[left - 1] = -1;
    if (i != 0) free(block);
  }
  assert(malloc(too_much) == NULL && errno == ENOMEM);
}

static void use_calloc(void) {
  char* const block = calloc(3, 200);
  assert(block[0] == 0 && block[599] == 0 && calloc(too_much / 2 + 9, 2) == NULL);
  free(block);
}

static void use_realloc(void) {
  char* block = realloc(NULL, 100);
  block[99] = 'x';
  assert(realloc(block, too_much) == NULL);
  block = realloc(block, 300000);
  assert(block[99] == 'x' && realloc(malloc(10), 0) == NULL);
}

static void use_alignment(void) {
  void* block = NULL;
  assert(posix_memalign(&block, 3, 1) == EINVAL && posix_memalign(&block, 256, 10) == 0);
  assert((uintptr_t)block % 256 == 0);
  free(block);
  free(memalign(64, 20));
  assert((uintptr_t)aligned_alloc(4096, 30) % 4096 == 0);
  free(valloc(5000)); /* The profiler does not see this one made. */
}

static void* use_threads(void* unused) {
  for (int i = 0; i < 100000; ++i) free(malloc(10));
  return unused;
}
/* NOLINTEND(bugprone-assert-side-effect, *.Malloc, *.UnixAPI) */

int main(void) {
  use_malloc();
  use_calloc();
  use_realloc();
  use_alignment();
  pthread_t thread;
  if (pthread_create(&thread, NULL, use_threads, NULL) != 0) return 1;
  use_threads(NULL);
  return pthread_join(thread, NULL) != 0 || puts("done") < 0;
}
