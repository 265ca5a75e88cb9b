/* Profiles a C program, and prints the stack of the thread as a crash handler would.
 *
 *   cc -std=c99 c_profiler.c $(pkg-config --cflags --libs sigwalk) */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <sigwalk/c_api.h>

typedef struct {
  int64_t nanoseconds;
  size_t complete;
} Totals;

static void add_sample(void* data, const sigwalk_sample* sample) {
  Totals* totals = data;
  totals->nanoseconds += sample->weight_ns;
  totals->complete += sample->stop == SIGWALK_STOP_ROOT;
}

static int compare(const void* a, const void* b) { return memcmp(a, b, sizeof(unsigned)); }

static void sort_for_a_while(void) {
  static unsigned numbers[10000];
  const size_t count = sizeof numbers / sizeof numbers[0];
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
    for (size_t i = 0; i < count; ++i) numbers[i] = numbers[i] * 69069U + (unsigned)i;
    qsort(numbers, count, sizeof numbers[0], compare);
  }
}

static void require(int error, const char* what) {
  if (error == 0) return;
  fprintf(stderr, "%s: %s\n", what, strerror(error));
  exit(1);
}

int main(void) {
  sigwalk_sampler* sampler = sigwalk_sampler_create();
  const sigwalk_sampler_options sampling = {.size = sizeof sampling, .period_ns = 2000000};
  require(sigwalk_sampler_start(sampler, &sampling), "start");
  sort_for_a_while();
  sigwalk_sampler_stop(sampler);

  Totals totals = {0, 0};
  const size_t samples = sigwalk_sampler_drain(sampler, add_sample, &totals);
  sigwalk_sampler_destroy(sampler);
  printf("%zu samples, %zu complete, %.0f ms\n", samples, totals.complete,
         (double)totals.nanoseconds / 1e6);

  const bool written = sigwalk_write_trace(2, NULL, NULL, 16, NULL);
  return written && totals.complete > 0 ? 0 : 1;
}
