// A program that knows nothing of sigwalk. It prints what backtrace() and _Unwind_Backtrace give in
// the place that its argument names, in a form that is the same from run to run.

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <string>
#include <string_view>
#include <thread>

extern "C" void* __libc_malloc(std::size_t);  // NOLINT

namespace {

struct Seen {
  std::uintptr_t pc, cfa, function, language_data;
  int was_interrupted;
};

void* pcs[64];
int depth = 0;
Seen seen[64];
std::size_t seen_count = 0;
int result = 0;

thread_local bool is_tracing = false;
bool must_trace_in_malloc = false;
int mallocs_in_traces = 0;

_Unwind_Reason_Code look(_Unwind_Context* context, void*) {
  if (seen_count == std::size(seen)) return _URC_NORMAL_STOP;
  Seen& frame = seen[seen_count++];
  frame.pc = _Unwind_GetIPInfo(context, &frame.was_interrupted);
  // Beyond the root, libgcc leaves the rest as it was.
  if (frame.pc == 0) return _URC_NO_REASON;
  frame.cfa = _Unwind_GetCFA(context);
  frame.function = _Unwind_GetRegionStart(context);
  frame.language_data = reinterpret_cast<std::uintptr_t>(_Unwind_GetLanguageSpecificData(context));
  return _URC_NO_REASON;
}

[[gnu::noinline]] void trace() {
  is_tracing = true;
  depth = backtrace(pcs, std::size(pcs));
  result = _Unwind_Backtrace(look, nullptr);
  is_tracing = false;
}

void print(std::uintptr_t address) {
  Dl_info module{"", nullptr, nullptr, nullptr};
  dladdr(reinterpret_cast<void*>(address), &module);  // NOLINT(performance-no-int-to-ptr)
  std::printf(" %s+%lx", module.dli_fname,
              address - reinterpret_cast<std::uintptr_t>(module.dli_fbase));
}

void print_traces() {
  for (int i = 0; i < depth; ++i) print(reinterpret_cast<std::uintptr_t>(pcs[i]));
  std::printf("\nresult %d\n", result);
  for (std::size_t i = 0; i < seen_count; ++i) {
    for (const std::uintptr_t address : {seen[i].pc, seen[i].function, seen[i].language_data})
      print(address);
    // The size of the kernel's frame depends on how the stack happens to be aligned.
    const bool has_size = i != 0 && seen[i].pc != 0 && seen[i].was_interrupted == 0;
    std::printf(" %d %lu\n", seen[i].was_interrupted, has_size ? seen[i].cfa - seen[i - 1].cfa : 0);
  }
  std::fprintf(stderr, "%d mallocs\n", mallocs_in_traces);
}

[[gnu::noinline]] void recurse(int levels) {
  const std::string cleaned_up(100, 'x');
  levels == 0 ? trace() : recurse(levels - 1);
}

struct Witness {
  ~Witness() { std::puts("destroyed"); }
};

// Both leave from within a callback, and so unwind through _Unwind_Backtrace itself.
void throw_and_cancel() {
  try {
    const Witness witness;
    _Unwind_Backtrace([](_Unwind_Context*, void*) -> _Unwind_Reason_Code { throw 7; }, nullptr);
  } catch (int value) {
    std::printf("caught %d\n", value);
  }
  std::thread([] {
    const Witness witness;
    const auto cancel = [](_Unwind_Context*, void*) {
      pthread_cancel(pthread_self());
      pthread_testcancel();
      return _URC_NO_REASON;
    };
    _Unwind_Backtrace(cancel, nullptr);
    std::puts("not cancelled");
  }).join();
  trace();
}

// The handler runs while another thread has the loader's lock, and keeps it until the trace is
// done.
void trace_beside_loader() {
  static volatile int stage = 0;
  std::thread holder([] {
    const auto hold = [](dl_phdr_info*, std::size_t, void*) {
      for (stage = 1; stage == 1;) usleep(100);
      return 1;
    };
    dl_iterate_phdr(hold, nullptr);
  });
  while (stage == 0) usleep(100);
  raise(SIGUSR1);
  stage = 2;
  holder.join();
}

}  // namespace

extern "C" void* malloc(std::size_t size) noexcept {
  if (is_tracing) {
    ++mallocs_in_traces;
  } else if (must_trace_in_malloc) {
    must_trace_in_malloc = false;
    trace();
  }
  return __libc_malloc(size);
}

// The plug-in's constructor calls it.
extern "C" void on_load() { trace(); }

int main(int argc, char** argv) {
  const std::string_view place = argc > 1 ? argv[1] : "";
  std::signal(SIGUSR1, [](int) { trace(); });  // NOLINT(bugprone-signal-handler)
  if (place == "plain") recurse(3);
  if (place == "deep") recurse(100);
  if (place == "thread") std::thread(recurse, 3).join();
  if (place == "handler") raise(SIGUSR1);
  if (place == "beside_loader") trace_beside_loader();
  if (place == "leaving") throw_and_cancel();
  if (place == "constructor") dlopen(argv[2], RTLD_NOW);
  if (place == "malloc_in_dlopen") {
    must_trace_in_malloc = true;
    dlopen("libz.so.1", RTLD_NOW);
  }
  print_traces();
  return depth >= 3 && backtrace(pcs, 0) == 0 && backtrace(pcs, -1) == 0 ? 0 : 1;
}
