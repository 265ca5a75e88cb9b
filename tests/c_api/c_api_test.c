/* Calls every function of the C API from C. Each test has a process of its own. */

#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <sigwalk/c_api.h>

#define CHECK(condition) check(condition, __LINE__, #condition)

static void check(bool holds, int line, const char* condition) {
  if (holds) return;
  fprintf(stderr, "line %d: not true: %s\n", line, condition);
  _exit(1);
}

static sigwalk_tables* tables;
static void* pcs[64];

static void handle(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
  CHECK(sigaction(signal, &action, NULL) == 0);
}

static void spin(int milliseconds) {
  for (const clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;) {
    for (volatile int i = 0; i < 10000; ++i) continue;
  }
}

static void count_module(void* count, const sigwalk_module_report* module) {
  *(int*)count += strstr(module->path, "/libc.so") && module->functions > 1000;
}

static void load_tables(void) {
  int libcs = 0;
  tables = sigwalk_tables_create();
  CHECK(sigwalk_tables_refresh(tables, count_module, &libcs) == 0 && libcs == 1);
}

static bool matches_pcs(void* index, const sigwalk_frame* frame) {
  size_t* next = index;
  CHECK(*next == 0 || frame->pc == pcs[*next]);
  CHECK(sigwalk_frame_instruction(frame) == (char*)frame->pc - frame->pc_is_return_address);
  ++*next;
  return true;
}

static void* callers_pc;

__attribute__((noinline)) static sigwalk_trace unwind_as_tail_call(const sigwalk_options* options) {
  callers_pc = __builtin_return_address(0);
  return sigwalk_unwind(pcs, 64, options);
}

static void walk_interrupted(int signal, siginfo_t* info, void* context) {
  const sigwalk_options options = {.size = sizeof options, .tables = tables};
  const sigwalk_trace trace = sigwalk_unwind_context(context, pcs, 64, &options);
  size_t visited = 0;
  CHECK(signal == info->si_signo && trace.stop == SIGWALK_STOP_ROOT && trace.depth > 3);
  CHECK(sigwalk_walk_context(context, matches_pcs, &visited, &options).depth == trace.depth);
  CHECK(visited == trace.depth && !sigwalk_write_trace(-1, tables, context, 0, NULL));
}

static void test_unwinding(void) {
  load_tables();
  CHECK(unwind_as_tail_call(NULL).stop != SIGWALK_STOP_ROOT && pcs[1] == callers_pc);
  sigwalk_options options = {.size = sizeof options, .tables = tables, .skip = 1};
  CHECK(unwind_as_tail_call(&options).stop == SIGWALK_STOP_ROOT && pcs[0] == callers_pc);
  options.size = offsetof(sigwalk_options, skip); /* As from an older header. */
  CHECK(unwind_as_tail_call(&options).stop == SIGWALK_STOP_ROOT && pcs[1] == callers_pc);

  size_t visited = 0;
  const size_t depth = sigwalk_unwind(pcs, 64, &options).depth;
  CHECK(sigwalk_walk(matches_pcs, &visited, &options).depth == depth && visited == depth);
  options = (sigwalk_options){.size = sizeof options, .skip = SIZE_MAX};
  CHECK(sigwalk_unwind(pcs, 64, &options).depth == 0);
  CHECK(strcmp(sigwalk_stop_to_string(SIGWALK_STOP_UNKNOWN_STACK), "unknown_stack") == 0);
  CHECK(sigwalk_frame_instruction(NULL) == NULL);
  handle(SIGUSR1, walk_interrupted);
  raise(SIGUSR1);
  sigwalk_tables_destroy(tables);
}

static bool add_record(void* stack, const sigwalk_frame* frame) {
  uintptr_t* words = stack;
  if (frame->pc == (void*)1) words[0] = (uintptr_t)(words + 2);
  if (frame->pc == (void*)0x1234) words[3] = 0x5678;
  return true;
}

static void test_memory(void) {
  uintptr_t* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  page[1] = 0x1234;
  const sigwalk_registers start = {.pc = 1, .sp = (uintptr_t)page, .fp = (uintptr_t)page};
  sigwalk_options options = {.size = sizeof options, .foreign = SIGWALK_FOREIGN_STOP};
  CHECK(sigwalk_unwind_registers(&start, pcs, 64, &options).stop == SIGWALK_STOP_UNKNOWN_STACK);
  sigwalk_registration* registration = sigwalk_register_stack(page, 4096);
  CHECK(sigwalk_unwind_registers(&start, pcs, 64, &options).depth == 2 && pcs[1] == (void*)0x1234);
  /* A copy would not see what the visitor writes after the first step. */
  const sigwalk_options parked = {.size = sizeof parked, .parked = 1};
  CHECK(sigwalk_walk_registers(&start, add_record, page, &parked).depth == 3);
  page[0] = 0;
  sigwalk_unregister_stack(registration);

  size_t visited = 0;
  options.foreign = SIGWALK_FOREIGN_CACHE;
  CHECK(sigwalk_walk_registers(&start, matches_pcs, &visited, &options).depth == 2);
  uintptr_t word = 0;
  CHECK(sigwalk_is_readable(page, 4096) && sigwalk_safe_read(page + 1, &word, 8) == 8 &&
        word == 0x1234);
  CHECK(sigwalk_set_probe(SIGWALK_PROBE_RT_SIGPROCMASK) == 0);
  CHECK(sigwalk_current_probe() == SIGWALK_PROBE_RT_SIGPROCMASK);
  mprotect(page, 4096, PROT_NONE);
  sigwalk_forget(page, 4096);
  CHECK(sigwalk_unwind_registers(&start, pcs, 64, &options).stop == SIGWALK_STOP_UNREADABLE);
  CHECK(!sigwalk_is_readable(page, 1) && sigwalk_safe_read(page, &word, 8) == 0);

  uintptr_t low = 0;
  uintptr_t high = 0;
  CHECK(sigwalk_thread_stack(&low, &high) && low <= (uintptr_t)&word && (uintptr_t)&word < high);
}

enum { painted = 16384, paint_byte = 0xa5 };

__attribute__((noinline)) static uintptr_t paint_stack(void) {
  volatile unsigned char area[painted];
  for (size_t i = 0; i < painted; ++i) area[i] = paint_byte;
  volatile uintptr_t low = (uintptr_t)area;
  return low; /* NOLINT(clang-analyzer-core.StackAddressEscape) */
}

static void test_exact(void) {
  const sigwalk_options options = {.size = sizeof options, .exact = 1};
  CHECK(unwind_as_tail_call(&options).stop == SIGWALK_STOP_ROOT && pcs[1] == callers_pc);

  /* An .eh_frame by which some made-up code has no caller. */
  static char code[16];
  struct {
    unsigned char common[16];
    uint32_t size, link;
    uintptr_t start, length;
  } section = {
      {12, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 5, 7, 5}, 20, 20, (uintptr_t)code, sizeof code};
  const sigwalk_registers start = {.pc = (uintptr_t)code};
  sigwalk_code_registration* registration = NULL;
  CHECK(sigwalk_register_code(&section, sizeof section - 1, &registration) == EINVAL &&
        !registration);
  CHECK(sigwalk_register_code(&section, sizeof section, NULL) == EINVAL);
  CHECK(sigwalk_register_code(&section, sizeof section, &registration) == 0);
  CHECK(sigwalk_unwind_registers(&start, pcs, 64, &options).stop == SIGWALK_STOP_ROOT);
  sigwalk_unregister_code(registration);
  CHECK(sigwalk_unwind_registers(&start, pcs, 64, &options).stop != SIGWALK_STOP_ROOT);
  sigwalk_unregister_code(NULL);
}

static void test_first_walk_is_small(void) {
  load_tables();
  const sigwalk_options options = {.size = sizeof options, .tables = tables};
  errno = EDOM;
  const volatile unsigned char* low = (const unsigned char*)paint_stack();
  const sigwalk_trace trace = sigwalk_unwind(pcs, 64, &options);
  size_t untouched = 0;
  while (low[untouched] == paint_byte) ++untouched;
  CHECK(painted - untouched <= 2048 && trace.stop == SIGWALK_STOP_ROOT && errno == EDOM);
}

static void test_bad_input(void) {
  CHECK(sigwalk_unwind(NULL, 8, NULL).stop == SIGWALK_STOP_BUFFER_FULL);
  CHECK(sigwalk_unwind_context(NULL, pcs, 8, NULL).depth == 0);
  CHECK(sigwalk_unwind_registers(NULL, pcs, 8, NULL).depth == 0);
  CHECK(sigwalk_walk(NULL, NULL, NULL).depth == 0);
  CHECK(sigwalk_set_probe(7) == EINVAL && !sigwalk_register_stack(pcs, 0));
  CHECK(sigwalk_tables_refresh(NULL, NULL, NULL) == EINVAL);
  CHECK(sigwalk_sampler_start(NULL, NULL) == EINVAL &&
        sigwalk_handshake_start(NULL, NULL) == EINVAL);

  sigwalk_sampler* sampler = sigwalk_sampler_create();
  sigwalk_sampler_options options = {.period_ns = 1000000};
  CHECK(sigwalk_sampler_start(sampler, &options) == EINVAL);
  options = (sigwalk_sampler_options){.size = sizeof options, .period_ns = -1};
  CHECK(sigwalk_sampler_start(sampler, &options) == EINVAL);
  options = (sigwalk_sampler_options){.size = sizeof options, .signal = SIGUSR1};
  handle(SIGUSR1, walk_interrupted);
  CHECK(sigwalk_sampler_start(sampler, &options) == EBUSY);
  CHECK(sigwalk_sampler_add_this_thread(sampler) == EPERM &&
        sigwalk_sampler_sample_threads(sampler) == EPERM);
  sigwalk_sampler_destroy(sampler);
  sigwalk_sampler_destroy(NULL);
}

static volatile bool is_collecting;
static volatile int in_collector;
static volatile int with_frames;

static bool is_busy(void* data) { return data == &tables && is_collecting; }

static size_t add_frames(void* data, pid_t tid, uintptr_t* frames, size_t capacity) {
  frames[0] = (uintptr_t)tid;
  return data == &tables && capacity == 7;
}

static const sigwalk_runtime runtime = {sizeof runtime, add_frames, is_busy, &tables};

static void count_sample(void* data, const sigwalk_sample* sample) {
  CHECK(data == pcs && sample->tid == getpid() && sample->depth > 0 && sample->weight_ns > 0);
  in_collector += sample->in_collector;
  with_frames += sample->runtime_depth == 1 && sample->runtime_frames[0] == (uintptr_t)getpid();
}

static void test_sampler(void) {
  sigwalk_sampler* sampler = sigwalk_sampler_create();
  sigwalk_sampler_options options = {.size = sizeof options,
                                     .source = SIGWALK_SOURCE_CPU_TIMER,
                                     .opted_in_threads_only = true,
                                     .max_depth = 7,
                                     .runtime = &runtime};
  CHECK(sigwalk_sampler_start(sampler, &options) == 0 &&
        sigwalk_sampler_add_this_thread(sampler) == 0);
  while (with_frames < 2) sigwalk_sampler_drain(sampler, count_sample, pcs);
  sigwalk_sampler_remove_this_thread(sampler);
  sigwalk_sampler_stop(sampler);
  sigwalk_sampler_drain(sampler, count_sample, pcs);
  sigwalk_sampler_stats stats = {.size = sizeof stats};
  CHECK(sigwalk_sampler_get_stats(sampler, &stats) == 0 && stats.samples == (uint64_t)with_frames);
  CHECK(stats.threads == 1 && stats.source == SIGWALK_SOURCE_CPU_TIMER && in_collector == 0);
  stats = (sigwalk_sampler_stats){.size = offsetof(sigwalk_sampler_stats, threads)};
  CHECK(sigwalk_sampler_get_stats(sampler, &stats) == 0 && stats.samples > 0 && stats.threads == 0);

  is_collecting = true;
  options.on_sample = count_sample;
  options.on_sample_data = pcs;
  CHECK(sigwalk_sampler_start(sampler, &options) == 0);
  sigwalk_deferral scope;
  sigwalk_defer_begin(&scope);
  CHECK(sigwalk_sampler_add_this_thread(sampler) == 0);
  spin(50);
  CHECK(in_collector == 0);
  sigwalk_defer_end(&scope);
  while (in_collector == 0) continue;
  sigwalk_sampler_destroy(sampler);
}

static int64_t monotonic_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void note_time(void* time, const sigwalk_sample* sample) {
  *(int64_t*)time = sample->time_ns;
}

static void take_signal(int signal) { (void)signal; }

static void test_sampler_beside_its_host(void) {
  CHECK(strcmp(sigwalk_version(), SIGWALK_VERSION_STRING) == 0);
  sigwalk_sampler* sampler = sigwalk_sampler_create();
  sigwalk_sampler_options options = {.size = sizeof options, .handler_stack = 3};
  CHECK(sigwalk_sampler_start(sampler, &options) == EINVAL);
  options.handler_stack = SIGWALK_STACK_INTERRUPTED;
  const int64_t start = monotonic_ns();
  CHECK(sigwalk_sampler_start(sampler, &options) == 0);
  struct sigaction action;
  CHECK(sigaction(SIGURG, NULL, &action) == 0 && (action.sa_flags & SA_ONSTACK) == 0);
  int64_t time = 0;
  while (sigwalk_sampler_drain(sampler, note_time, &time) == 0) continue;
  CHECK(start <= time && time <= monotonic_ns());

  signal(SIGURG, take_signal);
  sigwalk_sampler_stats stats = {.size = sizeof stats};
  while (stats.signal_lost == 0) {
    spin(1);
    CHECK(sigwalk_sampler_get_stats(sampler, &stats) == 0);
  }
  sigwalk_sampler_destroy(sampler);
}

static int count_threads(void) {
  struct stat tasks;
  CHECK(stat("/proc/self/task", &tasks) == 0);
  return (int)tasks.st_nlink - 2;
}

static void test_late_watcher(void) {
  sigwalk_sampler* sampler = sigwalk_sampler_create();
  CHECK(sigwalk_sampler_start_unwatched(NULL, NULL) == EINVAL);
  CHECK(sigwalk_sampler_watch(NULL) == EINVAL && sigwalk_sampler_watch(sampler) == EPERM);
  const int threads = count_threads();
  CHECK(sigwalk_sampler_start_unwatched(sampler, NULL) == 0 && count_threads() == threads);
  while (sigwalk_sampler_drain(sampler, count_sample, pcs) == 0) continue;
  CHECK(sigwalk_sampler_watch(sampler) == 0 && count_threads() == threads + 1);
  sigwalk_sampler_destroy(sampler);
}

static sigwalk_handshake* handshake;
static volatile int handled;
static volatile pid_t worker;

static void on_own_signal(int signal, siginfo_t* info, void* context) {
  CHECK(signal == SIGUSR2);
  if (sigwalk_handshake_answer(handshake, context) || sigwalk_defer_signal(info, context)) return;
  handled += sigwalk_collector_is_busy(&runtime, context) ? 10 : 1;
}

static void* work(void* unused) {
  worker = (pid_t)syscall(SYS_gettid);
  while (worker != 0) pause();
  return unused;
}

static void read_paused(void* depth, const void* context) {
  const sigwalk_options options = {.size = sizeof options, .tables = tables};
  *(size_t*)depth = sigwalk_unwind_context(context, pcs, 64, &options).depth;
}

static void count_thread(void* count, const sigwalk_thread_trace* trace) {
  *(int*)count += trace->pause == SIGWALK_PAUSE_HELD && trace->stop == SIGWALK_STOP_ROOT;
}

static void test_recipes(void) {
  handle(SIGUSR2, on_own_signal);
  sigwalk_deferral scope;
  sigwalk_defer_begin(&scope);
  raise(SIGUSR2);
  is_collecting = true;
  sigwalk_defer_end(&scope);
  CHECK(handled == 10);

  const int signals[] = {SIGUSR2, SIGUSR1};
  struct sigaction action;
  CHECK(sigwalk_block_during_handlers(SIGPROF, signals, 2) == EINVAL);
  CHECK(sigaction(SIGUSR2, NULL, &action) == 0 && !sigismember(&action.sa_mask, SIGPROF));
  CHECK(sigwalk_block_during_handlers(SIGPROF, signals, 1) == 0);
  CHECK(sigaction(SIGUSR2, NULL, &action) == 0 && sigismember(&action.sa_mask, SIGPROF));

  load_tables();
  handshake = sigwalk_handshake_create();
  const sigwalk_handshake_options options = {.size = sizeof options,
                                             .signal = SIGUSR2,
                                             .own_handler = true,
                                             .answer_timeout_ns = 30000000000,
                                             .pause_timeout_ns = 30000000000,
                                             .runtime = &runtime};
  pthread_t thread;
  CHECK(sigwalk_handshake_start(handshake, &options) == 0 &&
        pthread_create(&thread, NULL, work, NULL) == 0);
  while (worker == 0) continue;
  size_t depth = 0;
  CHECK(sigwalk_handshake_pause(handshake, worker, read_paused, &depth) == SIGWALK_PAUSE_DECLINED);
  is_collecting = false;
  CHECK(sigwalk_handshake_pause(handshake, worker, read_paused, &depth) == SIGWALK_PAUSE_HELD &&
        depth >= 3);
  int complete = 0;
  CHECK(sigwalk_handshake_trace_all_threads(handshake, tables, 64, count_thread, &complete) == 0 &&
        complete == 2);
  sigwalk_handshake_stop(handshake);
  CHECK(sigwalk_handshake_pause(handshake, worker, read_paused, &depth) == SIGWALK_PAUSE_NO_ANSWER);
  sigwalk_handshake_destroy(handshake);
}

__attribute__((noinline)) static void test_names(void) {
  char text[4096];
  sigwalk_module_info module;
  CHECK(sigwalk_unwind(pcs, 1, NULL).depth == 1);
  CHECK(sigwalk_symbolize(pcs[0], text, sizeof text) == 10 && strcmp(text, "test_names") == 0);
  CHECK(sigwalk_module_at(pcs[0], &module, text, sizeof text) && strstr(text, "/c_api_test"));
  CHECK(module.load_bias < (uintptr_t)pcs[0] && sigwalk_module_at(pcs[0], NULL, NULL, 0));
  CHECK(!sigwalk_module_at(NULL, &module, text, sizeof text));
}

__attribute__((noinline)) static void test_crash_report(void) {
  FILE* file = tmpfile();
  const sigwalk_crash_options unsized = {0};
  const sigwalk_crash_options options = {sizeof options, fileno(file), 1, {SIGTERM}};
  CHECK(sigwalk_install_crash_handler(&unsized) == EINVAL);
  stack_t stack;
  sigwalk_alternate_stack* alternate = sigwalk_alternate_stack_create();
  CHECK(alternate != NULL && sigaltstack(NULL, &stack) == 0 && stack.ss_size != 0);
  sigwalk_alternate_stack_destroy(alternate);
  CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_size == 0);

  CHECK(sigwalk_write_all_traces(fileno(file)));
  if (fork() == 0) _exit(sigwalk_install_crash_handler(&options) || raise(SIGTERM));
  int status = 0;
  char text[8192] = "";
  CHECK(wait(&status) > 0 && WTERMSIG(status) == SIGTERM);
  CHECK(pread(fileno(file), text, sizeof text - 1, 0) > 0);
  CHECK(strstr(text, "#0 test_crash_report @") && strstr(text, "*** End\n*** SIGTERM"));
}

static void test_cache_and_stack_table(void) {
  static sigwalk_trace_cache cache;
  static const sigwalk_trace_cache unused;
  sigwalk_stack_table* table = sigwalk_stack_table_create(1, 0);
  uint32_t id = SIGWALK_STACK_TABLE_FULL;
  sigwalk_trace trace = {0};
  for (volatile int round = 0; round < 6; ++round) {
    const sigwalk_options options = {
        .size = sizeof options, .exact = 1, .cache = round != 0 ? &cache : NULL};
    trace = sigwalk_unwind(pcs, 64, &options);
    id = sigwalk_stack_table_intern(table, pcs, trace.depth);
    CHECK(trace.stop == SIGWALK_STOP_ROOT && id != SIGWALK_STACK_TABLE_FULL);
  }
  CHECK(memcmp(&cache, &unused, sizeof cache) != 0);

  size_t depth = 0;
  CHECK(sigwalk_stack_table_stack(table, id, &depth)[1] == pcs[1] && depth == trace.depth);
  CHECK(sigwalk_stack_table_intern(table, pcs, 1) == SIGWALK_STACK_TABLE_FULL);
  CHECK(sigwalk_stack_table_size(table) == 1 && sigwalk_stack_table_refused(table) == 1);
  CHECK(id < sigwalk_stack_table_id_limit(table));
  sigwalk_stack_table_destroy(table);

  CHECK(sigwalk_stack_table_create(SIZE_MAX, 0) == NULL);
  CHECK(sigwalk_stack_table_intern(NULL, pcs, 1) == SIGWALK_STACK_TABLE_FULL);
  CHECK(sigwalk_stack_table_stack(NULL, id, &depth) == NULL && depth == 0);
}

int main(void) {
  void (*const tests[])(void) = {test_unwinding,
                                 test_exact,
                                 test_cache_and_stack_table,
                                 test_memory,
                                 test_first_walk_is_small,
                                 test_bad_input,
                                 test_sampler,
                                 test_late_watcher,
                                 test_recipes,
                                 test_sampler_beside_its_host,
                                 test_names,
                                 test_crash_report};
  const int count = sizeof tests / sizeof tests[0];
  int failed = 0;
  for (int i = 0; i < count; ++i) {
    if (fork() == 0) {
      alarm(90);
      tests[i]();
      _exit(0);
    }
    int status = -1;
    wait(&status);
    if (status != 0) fprintf(stderr, "test %d: wait status %#x\n", i, (unsigned)status);
    failed += status != 0;
  }
  printf("%d passed, %d failed\n", count - failed, failed);
  return failed != 0;
}
