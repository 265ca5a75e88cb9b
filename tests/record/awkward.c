/* Programs that work alone, and that a profiler could easily harm. The argument picks one. Each
 * prints what it sees, so that a recorded run can be compared with a bare one. */

#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#undef NDEBUG

#include <aio.h>
#include <assert.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/record/spin.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define SAY(...) dprintf(STDOUT_FILENO, __VA_ARGS__)

static char** arguments; /* Those after the case's name. */
static volatile sig_atomic_t handled;

__attribute__((noinline)) static void burn(void) { spin(100); }

/* For where even the clock is out of reach. */
static void compute(void) {
  for (long i = 0; i < 100000000; ++i) __asm__ volatile("");
}

static void* burn_in_thread(void* unused) {
  burn();
  return unused;
}

static pthread_t start(void* (*routine)(void*)) {
  pthread_t thread;
  assert(pthread_create(&thread, NULL, routine, NULL) == 0);
  return thread;
}

static void handle(int signal, void (*handler)(int), int flags) {
  const struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  assert(sigaction(signal, &action, NULL) == 0);
}

static void count_signal(int signal) { handled += signal != 0; }

static sigset_t block(int signal) { /* 0 means all. */
  sigset_t set;
  signal == 0 ? sigfillset(&set) : (sigemptyset(&set), sigaddset(&set, signal));
  pthread_sigmask(SIG_BLOCK, &set, NULL);
  return set;
}

static int entries_in(const char* path) {
  int count = 0;
  DIR* const folder = opendir(path);
  while (readdir(folder) != NULL) ++count;
  closedir(folder);
  return count;
}

/* ---- Threads and processes ---- */

static void* read_for_ever(void* unused) {
  static char buffer[1 << 20];
  const int zeros = open("/dev/zero", O_RDONLY);
  while (read(zeros, buffer, sizeof buffer) == sizeof buffer) continue;
  return unused;
}

static void* spin_cancellably(void* unused) {
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
  while (!handled) continue;
  return unused;
}

static void cancel(void) {
  for (unsigned i = 0; i < 100; ++i) {
    const pthread_t thread = start(i % 4 == 0 ? read_for_ever : spin_cancellably);
    usleep(2000 + i * 37);
    pthread_cancel(thread);
    void* result = NULL;
    assert(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
  }
  /* It would wait for ever for a thread that had been cancelled inside the agent. */
  const struct rlimit tight = {100 << 20, RLIM_INFINITY};
  setrlimit(RLIMIT_AS, &tight);
}

static void fork_and_wait(int signal) {
  const pid_t child = fork();
  if (child == 0) _exit(0);
  int status = 1;
  assert(waitpid(child, &status, 0) == child && status == 0);
  handled = signal;
}

static void* spin_until_handled(void* unused) {
  while (!handled) continue;
  return unused;
}

static void fork_in_handler(void) {
  handle(SIGUSR1, fork_and_wait, 0);
  for (unsigned i = 0; i < 60; ++i) {
    handled = 0;
    const pthread_t thread = start(spin_until_handled);
    usleep(i);
    pthread_kill(thread, SIGUSR1);
    pthread_join(thread, NULL);
  }
}

static void* load_for_ever(void* unused) {
  while (dlclose(dlopen("libz.so.1", RTLD_NOW)) == 0) continue;
  return unused;
}

static void fork_beside_dlopen(void) {
  start(load_for_ever);
  for (int i = 0; i < 60; ++i) fork_and_wait(0);
}

static void thread_count(void) {
  pthread_join(start(burn_in_thread), NULL);
  dlopen("libz.so.1", RTLD_NOW);
  while (entries_in("/proc/self/task") > 3) usleep(1000); /* The joined one takes a moment. */
}

static int burn_in_c11_thread(void* unused) { return burn_in_thread(unused) != NULL; }

static void c11_thread(void) {
  thrd_t thread;
  assert(thrd_create(&thread, burn_in_c11_thread, NULL) == thrd_success);
  thrd_join(thread, NULL);
}

static void burn_and_post(union sigval done) {
  burn();
  sem_post(done.sival_ptr);
}

static void notification_thread(void) {
  static sem_t done;
  static char byte;
  static struct aiocb request = {.aio_buf = &byte, .aio_nbytes = 1};
  sem_init(&done, 0, 0);
  request.aio_fildes = open("/dev/zero", O_RDONLY);
  request.aio_sigevent.sigev_notify = SIGEV_THREAD;
  request.aio_sigevent.sigev_notify_function = burn_and_post;
  request.aio_sigevent.sigev_value.sival_ptr = &done;
  assert(aio_read(&request) == 0 && sem_wait(&done) == 0);
}

static void* wait_for_ever(void* unused) {
  while (pause() != 0) continue;
  return unused;
}

static void many_threads(void) {
  for (int i = 0; i < 4200; ++i) start(wait_for_ever);
  usleep(100000);
}

/* ---- Descriptors ---- */

static void descriptors(void) {
  const pthread_t thread = start(burn_in_thread);
  const int first = dup(STDIN_FILENO);
  for (int i = 0; i < 20000; ++i) assert(close(first) == 0 && dup(STDIN_FILENO) == first);
  SAY("%d descriptors\n", entries_in("/proc/self/fd"));
  closefrom(3);
  pthread_join(thread, NULL);
}

/* ---- Signals ---- */

static void read_signals(int signal) {
  const sigset_t set = block(signal);
  const int queue = signalfd(-1, &set, SFD_NONBLOCK);
  burn();
  kill(getpid(), SIGURG);
  for (struct signalfd_siginfo info; read(queue, &info, sizeof info) > 0;) {
    SAY("signal %u, code %d\n", info.ssi_signo, info.ssi_code);
  }
}

static void signalfd_urgent(void) { read_signals(SIGURG); }
static void signalfd_all(void) { read_signals(0); }

static void signalfd_both(void) {
  block(SIGURG);
  read_signals(SIGWINCH);
}

/* A sample is waiting, from while the program's own handler had all signals blocked. */
static void read_after_computing(int signal) {
  count_signal(signal);
  compute();
  signalfd_urgent();
}

static void signalfd_in_handler(void) {
  struct sigaction action = {.sa_handler = read_after_computing};
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
}

static void own_handlers(void) {
  handle(SIGURG, count_signal, 0);
  assert(signal(SIGWINCH, count_signal) == SIG_DFL);
  handle(SIGWINCH, count_signal, SA_ONSTACK);
  burn();
  raise(SIGURG);
  kill(getpid(), SIGWINCH);
  SAY("%d handled\n", handled);
  handle(SIGWINCH, count_signal, (int)(SA_RESETHAND | SA_ONSTACK));
  raise(SIGWINCH);
  raise(SIGWINCH);
  SAY("%d handled\n", handled);
}

static void use_much_stack(int signal) {
  volatile char frame[1 << 20];
  for (size_t i = sizeof frame; i != 0; i -= 1024) frame[i - 1] = (char)signal;
  count_signal(frame[1023]);
}

static void big_urgent_handler(void) {
  handle(SIGURG, use_much_stack, 0);
  raise(SIGURG);
  burn();
  SAY("%d handled\n", handled);
}

static void big_handlers(void) {
  big_urgent_handler();
  handle(SIGWINCH, use_much_stack, 0);
  raise(SIGWINCH);
  SAY("%d handled\n", handled);
  SAY("%d\n", signal(SIGWINCH, SIG_DFL) == use_much_stack);
}

static void old_handler_functions(void) {
  sighandler_t (*set)(int, sighandler_t) = NULL;
  *(void**)&set = dlsym(RTLD_DEFAULT, arguments[0]);
  SAY("%d\n", set(SIGURG, count_signal) == SIG_DFL);
  burn();
  SAY("%d handled\n", handled);
}

/* As systemd's NSS module does, in any program that looks a user up. */
static void block_harmless_signals(void) {
  const int harmless[] = {SIGALRM, SIGCHLD, SIGURG, SIGWINCH};
  sigset_t set;
  sigemptyset(&set);
  for (size_t i = 0; i < COUNT(harmless); ++i) sigaddset(&set, harmless[i]);
  handle(SIGURG, count_signal, 0);
  sigprocmask(SIG_BLOCK, &set, NULL);
  raise(SIGURG);
  burn();
  SAY("%d handled\n", handled);
  sigprocmask(SIG_UNBLOCK, &set, NULL);
  SAY("%d handled\n", handled);
}

/* The idle threads still have the agent's signal open when it stands aside. */
static void wait_beside_idle_threads(void) {
  const sigset_t all = block(0);
  for (int i = 0; i < 3; ++i) start(wait_for_ever);
  usleep(20000);
  const struct timespec patience = {5, 0};
  for (int i = 0; i < 4; ++i) {
    kill(getpid(), i % 2 == 0 ? SIGURG : SIGWINCH);
    usleep(20000);
    SAY("%d\n", sigtimedwait(&all, NULL, &patience));
  }
}

static void signal_own_group(void) {
  handle(SIGRTMIN, count_signal, SA_RESTART);
  if (fork() == 0) kill(0, SIGRTMIN), usleep(200000), _exit(0);
  wait(NULL);
  SAY("%d handled\n", handled);
}

static void reset_handlers(void) {
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  burn();
}

static void signal_state(void) {
  handle(SIGUSR1, count_signal, SA_ONSTACK);
  block(0);
  burn();
  sigset_t mask;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  for (int number = 1; number < 32; ++number) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    SAY("%d: %d %d %d\n", number, sigismember(&mask, number), action.sa_handler == SIG_DFL,
        sigismember(&action.sa_mask, SIGURG));
  }
  stack_t stack;
  sigaltstack(NULL, &stack);
  SAY("%d %zu\n", stack.ss_flags, stack.ss_size);
}

/* ---- Stacks ---- */

static struct {
  char below[8192];
  char stack[8192];
} arena;

static void say_damage(size_t unused_of_stack) {
  int count = 0;
  for (size_t i = 0; i < sizeof arena.below + unused_of_stack; ++i)
    count += ((char*)&arena)[i] != 0;
  SAY("%d bytes overwritten\n", count);
}

static void slow_and_deep(int signal) {
  volatile char frame[2048];
  frame[0] = (char)signal;
  assert((uintptr_t)frame - (uintptr_t)arena.stack < sizeof arena.stack);
  compute();
}

static void tight_alternate_stack(void) {
  const stack_t stack = {.ss_sp = arena.stack, .ss_size = sizeof arena.stack};
  if (sigaltstack(&stack, NULL) != 0) return; /* The processor's registers do not fit. */
  handle(SIGSEGV, slow_and_deep, SA_ONSTACK);
  burn();
  raise(SIGSEGV);
  say_damage(0);
}

static _Thread_local sigjmp_buf way_out;
static ucontext_t context_out, context_left;

/* What siglongjmp becomes with _FORTIFY_SOURCE. */
void checked_jump(sigjmp_buf place, int value) __asm__("__longjmp_chk");

/* Leaves the shelter of its signal mask, in the way that the argument names. */
static void slow_deep_and_open(int signal) {
  volatile char frame[2048];
  frame[0] = (char)signal;
  handled += frame[0] != 0;
  compute();
  if (strcmp(arguments[0], "siglongjmp") == 0) siglongjmp(way_out, 1);
  if (strcmp(arguments[0], "checked") == 0) checked_jump(way_out, 1);
  if (strcmp(arguments[0], "setcontext") == 0) setcontext(&context_out);
  if (strcmp(arguments[0], "swapcontext") == 0) swapcontext(&context_left, &context_out);
  pthread_sigmask(SIG_SETMASK, &context_out.uc_sigmask, NULL);
  compute();
}

static void open_tight_alternate_stack(void) {
  const stack_t stack = {.ss_sp = arena.stack, .ss_size = sizeof arena.stack};
  assert(sigaltstack(&stack, NULL) == 0);
  handle(SIGSEGV, slow_deep_and_open, SA_ONSTACK);
  getcontext(&context_out);
  if (sigsetjmp(way_out, 1) == 0 && !handled) raise(SIGSEGV);
  say_damage(0);
}

static pthread_barrier_t all_in_handlers;

static void jump_with_the_others(int signal) {
  volatile char frame[2048];
  frame[0] = (char)signal;
  compute();
  pthread_barrier_wait(&all_in_handlers);
  siglongjmp(way_out, frame[0]);
}

static void* jump_off_tight_stack(void* unused) {
  const stack_t stack = {.ss_sp = malloc(8192), .ss_size = 8192};
  assert(sigaltstack(&stack, NULL) == 0);
  if (sigsetjmp(way_out, 1) == 0) raise(SIGSEGV);
  return unused;
}

static void jump_together(void) {
  pthread_t threads[4];
  pthread_barrier_init(&all_in_handlers, NULL, COUNT(threads));
  handle(SIGSEGV, jump_with_the_others, SA_ONSTACK);
  for (size_t i = 0; i < COUNT(threads); ++i) threads[i] = start(jump_off_tight_stack);
  for (size_t i = 0; i < COUNT(threads); ++i) pthread_join(threads[i], NULL);
}

static void jump_out(int signal) { siglongjmp(way_out, signal); }

static void jump_without_mask(void) {
  handle(SIGSEGV, jump_out, SA_ONSTACK | SA_NODEFER);
  if (sigsetjmp(way_out, 0) == 0) raise(SIGSEGV);
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  SAY("%d %d\n", sigismember(&mask, SIGURG), sigismember(&mask, SIGSTKFLT));
  burn();
}

static void unblock_one_at_a_time(void) {
  const int signals[] = {SIGWINCH, SIGURG};
  sigset_t set;
  sigemptyset(&set);
  for (size_t i = 0; i < COUNT(signals); ++i) sigaddset(&set, signals[i]);
  handle(SIGWINCH, count_signal, 0);
  pthread_sigmask(SIG_BLOCK, &set, NULL);
  for (size_t i = 0; i < COUNT(signals); ++i) {
    sigemptyset(&set);
    sigaddset(&set, signals[i]);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
  }
  raise(SIGWINCH);
  SAY("%d handled\n", handled);
}

static void* block_all_and_burn(void* unused) {
  block(0);
  handled = 1;
  while (handled == 1) sched_yield();
  burn();
  return unused;
}

static void late_urgent_handler(void) {
  const pthread_t thread = start(block_all_and_burn);
  while (!handled) sched_yield();
  handle(SIGURG, count_signal, 0);
  handled = 2;
  pthread_join(thread, NULL);
}

static void tiny_alternate_stack(void) {
  const stack_t stack = {.ss_sp = arena.stack, .ss_size = 2048};
  sigaltstack(&stack, NULL);
  burn();
  say_damage(0);
}

__attribute__((noinline)) static void set_local_alternate_stack(void) {
  char local[32768];
  const stack_t stack = {.ss_sp = local, .ss_size = sizeof local};
  sigaltstack(&stack, NULL);
}

__attribute__((noinline)) static void burn_over_it(void) {
  volatile char frame[65536] = {0};
  burn();
  for (size_t i = 0; i < sizeof frame; ++i) assert(frame[i] == 0);
}

static void abandoned_alternate_stack(void) {
  set_local_alternate_stack();
  burn_over_it();
}

static void* burn_with_stack(void* memory) {
  const stack_t stack = {.ss_sp = memory, .ss_size = sizeof arena};
  sigaltstack(&stack, NULL);
  return burn_in_thread(NULL);
}

static void* burn_with_shared_stack(void* unused) { return burn_with_stack(&arena), unused; }

static void shared_alternate_stack(void) {
  const pthread_t thread = start(burn_with_shared_stack);
  burn_with_stack(&arena);
  pthread_join(thread, NULL);
}

static void* burn_with_stack_in_tls(void* unused) {
  static _Thread_local char memory[sizeof arena];
  return burn_with_stack(memory), unused;
}

static void alternate_stack_in_tls(void) { pthread_join(start(burn_with_stack_in_tls), NULL); }

static int compute_and_exit(void* unused) {
  compute();
  handled = unused == NULL;
  return 0;
}

static void raw_thread(void) {
  enum { size = 512 };
  const int flags = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD;
  assert(clone(compute_and_exit, arena.stack + sizeof arena.stack, flags, NULL) > 0);
  while (!handled) usleep(1000);
  say_damage(sizeof arena.stack - size);
}

static void tiny_coroutine(void) {
  enum { size = 512 };
  static ucontext_t caller;
  static ucontext_t coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = arena.stack + sizeof arena.stack - size, .ss_size = size};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, compute, 0);
  swapcontext(&caller, &coroutine);
  say_damage(sizeof arena.stack - size);
  burn();
}

/* ---- Limits and credentials ---- */

static int read_segments(struct dl_phdr_info* module, size_t size, void* unused) {
  for (const ElfW(Phdr)* it = module->dlpi_phdr; it < module->dlpi_phdr + module->dlpi_phnum;
       ++it) {
    for (size_t at = 0; it->p_type == PT_LOAD && at < it->p_memsz; at += size) {
      /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
      (void)*(volatile char*)(module->dlpi_addr + it->p_vaddr + at);
    }
  }
  return unused != NULL;
}

static void lock_memory(void) {
  /* It leaves about 2 MiB of the usual limit, which is less than the agent maps. */
  assert(mmap(NULL, 3500 << 10, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  SAY("%d\n", mlockall(MCL_CURRENT | MCL_FUTURE));
  signal_state();                       /* The hooks go on without that memory. */
  dl_iterate_phdr(read_segments, NULL); /* As a collector does, for its roots. */
  fork_and_wait(0);
}

static void pending_signals(void) {
  const struct rlimit limit = {16, 16};
  setrlimit(RLIMIT_SIGPENDING, &limit);
  block(SIGRTMIN);
  const pthread_t thread = start(burn_in_thread);
  usleep(20000);
  int count = 0;
  while (sigqueue(getpid(), SIGRTMIN, (union sigval){0}) == 0) ++count;
  SAY("%d queued\n", count);
  pthread_join(thread, NULL);
}

/* libc makes every thread change its group, and aborts if only this one still may. */
static void drop_privileges(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct only_setgid[2] = {{1 << CAP_SETGID, 1 << CAP_SETGID, 0}};
  assert(prctl(PR_SET_KEEPCAPS, 1) == 0 && setuid(65534) == 0);
  assert(syscall(SYS_capset, &header, only_setgid) == 0 && setgid(65534) == 0);
  burn();
}

/* ---- Sandboxes ---- */

#define LOAD_CALL BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)
#define RETURN(action) BPF_STMT(BPF_RET, SECCOMP_RET_##action)
#define ON(call, action) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), RETURN(action)

static void set_filter(struct sock_filter* steps, size_t count) {
  const struct sock_fprog filter = {(unsigned short)count, steps};
  assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  assert(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0);
}

static void run_arguments(void) {
  if (*arguments != NULL) execv(*arguments, arguments);
  burn();
}

static void allow_list(void) {
  start(spin_until_handled);
  burn();
  struct sock_filter steps[] = {LOAD_CALL, ON(exit_group, ALLOW), RETURN(KILL_PROCESS)};
  set_filter(steps, COUNT(steps));
  compute();
}

static void strict_mode(void) {
  assert(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
  compute();
  syscall(SYS_exit, 0);
}

static void mild_filter(void) {
  struct sock_filter steps[] = {LOAD_CALL, ON(perf_event_open, KILL_PROCESS), RETURN(ALLOW)};
  set_filter(steps, COUNT(steps));
  run_arguments();
}

static void harsh_filter(void) {
  struct sock_filter steps[] = {LOAD_CALL, ON(shmctl, KILL_PROCESS), ON(timer_settime, TRAP),
                                RETURN(ALLOW)};
  set_filter(steps, COUNT(steps));
  run_arguments();
}

static void sandboxed_clone(void) {
  if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
    struct sock_filter steps[] = {LOAD_CALL, ON(getpid, KILL_PROCESS), RETURN(ALLOW)};
    set_filter(steps, COUNT(steps));
    set_filter(steps, COUNT(steps));
    fork_and_wait(0);
    usleep(300000);
    _exit(0);
  }
  int status = 0;
  wait(&status);
  SAY("%d\n", status);
}

static void run_after_limit(void) {
  const struct rlimit tight = {100 << 20, RLIM_INFINITY};
  setrlimit(RLIMIT_AS, &tight);
  usleep(50000);
  run_arguments();
}

#define CASE(name) \
  if (strcmp(argv[1], #name) == 0) name(), _exit(0)

int main(int argc, char** argv) {
  assert(argc > 1);
  arguments = argv + 2;
  alarm(30);
  CASE(cancel);
  CASE(fork_in_handler);
  CASE(fork_beside_dlopen);
  CASE(thread_count);
  CASE(c11_thread);
  CASE(notification_thread);
  CASE(many_threads);
  CASE(descriptors);
  CASE(signalfd_urgent);
  CASE(signalfd_all);
  CASE(signalfd_both);
  CASE(signalfd_in_handler);
  CASE(own_handlers);
  CASE(big_urgent_handler);
  CASE(big_handlers);
  CASE(old_handler_functions);
  CASE(block_harmless_signals);
  CASE(wait_beside_idle_threads);
  CASE(signal_own_group);
  CASE(reset_handlers);
  CASE(signal_state);
  CASE(tight_alternate_stack);
  CASE(open_tight_alternate_stack);
  CASE(jump_together);
  CASE(jump_without_mask);
  CASE(unblock_one_at_a_time);
  CASE(late_urgent_handler);
  CASE(tiny_alternate_stack);
  CASE(abandoned_alternate_stack);
  CASE(shared_alternate_stack);
  CASE(alternate_stack_in_tls);
  CASE(raw_thread);
  CASE(tiny_coroutine);
  CASE(lock_memory);
  CASE(pending_signals);
  CASE(drop_privileges);
  CASE(allow_list);
  CASE(strict_mode);
  CASE(mild_filter);
  CASE(harsh_filter);
  CASE(sandboxed_clone);
  CASE(run_after_limit);
  abort();
}
