// A heap profiler for unmodified programs, with glibc 2.34 or later. It traces every allocation,
// and at exit writes what each stack has allocated, and how much of that is still live.
//
//   c++ -O2 -shared -fPIC heap_profiler.cc $(pkg-config --cflags --libs sigwalk-profile) -o heap.so
//   LD_PRELOAD=$PWD/heap.so HEAP_PROFILE=/tmp/heap program
//   go tool pprof -top -sample_index=alloc_space /tmp/heap.PID.pb.gz
//
// Frames are named at exit, so those of a library that was unloaded get no name, or its
// successor's. A process that ends by _exit or a signal writes nothing, and valloc and pvalloc are
// not counted.

#define SIGWALK_STATIC_TLS 1  // It is faster, and a preloaded library always gets it.

#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <utility>

#include <sigwalk/profile.h>
#include <sigwalk/stack_table.h>
#include <sigwalk/trace_cache.h>

namespace {

[[gnu::tls_model("initial-exec")]] thread_local sigwalk::TraceCache cache;
// Set inside the allocator, and while this file's own code allocates. Those blocks are not counted.
[[gnu::tls_model("initial-exec")]] thread_local bool is_inside = false;

struct Inside {
  bool was_inside = std::exchange(is_inside, true);
  ~Inside() { is_inside = was_inside; }
};

// Calls the allocator that the program would have had.
template <auto kOurs, class... Arguments>
auto next(const char* name, Arguments... arguments) {
  const Inside inside;
  static const auto function = reinterpret_cast<decltype(kOurs)>(dlsym(RTLD_NEXT, name));
  return function(arguments...);
}

size_t room_in(void* block) { return next<malloc_usable_size>("malloc_usable_size", block); }

struct Heap {
  struct Totals {  // They order nothing.
    std::atomic<long> blocks, bytes, live_blocks, live_bytes;
  };
  sigwalk::StackTable stacks{1'000'000};
  Totals* totals = static_cast<Totals*>(next<calloc>("calloc", stacks.id_limit(), sizeof(Totals)));
  sigwalk::Profile profile{{{"alloc_objects", "count"},
                            {"alloc_space", "bytes"},
                            {"inuse_objects", "count"},
                            {"inuse_space", "bytes"}}};
  // The program may change its folder and its environment.
  std::error_code error;
  const char* given = std::getenv("HEAP_PROFILE");
  std::string prefix = std::filesystem::absolute(given != nullptr ? given : "heap", error);
};

// The first malloc may come before any constructor, and the last after every destructor.
Heap& heap() {
  static Heap* const made = (Inside(), new Heap);
  return *made;
}

// It ends each block that is counted. A block that lacks it is still one that the allocator can
// free.
struct Trailer {
  size_t size;
  uint32_t stack;
  uint32_t check;
};

uint32_t check_for(const Trailer& trailer) {
  const uint64_t hash = (reinterpret_cast<uintptr_t>(&trailer) + trailer.size) * 0x9e3779b97f4a7c15;
  return static_cast<uint32_t>(hash >> 32) | 1;
}

// Where a trailer would be; null if the block is not one to count.
Trailer* end_of(void* block) {
  const size_t room = block != nullptr && !is_inside ? room_in(block) : 0;
  return room < sizeof(Trailer) ? nullptr
                                : reinterpret_cast<Trailer*>(static_cast<char*>(block) + room) - 1;
}

size_t with_trailer(size_t size) { return size < SIZE_MAX / 2 ? size + sizeof(Trailer) : SIZE_MAX; }

void count_as_live(const Trailer& trailer, long sign) {
  Heap::Totals& totals = heap().totals[trailer.stack];
  totals.live_blocks.fetch_add(sign, std::memory_order_relaxed);
  totals.live_bytes.fetch_add(sign * static_cast<long>(trailer.size), std::memory_order_relaxed);
}

// It is inlined, so the one frame to skip is that of malloc or its like.
[[gnu::always_inline]] inline void* counted(void* block, size_t size) {
  Trailer* const end = end_of(block);
  if (end == nullptr || heap().totals == nullptr) return block;
  void* pcs[256];
  const sigwalk::Trace trace = cache.unwind(sigwalk::exact, pcs, 256, {/*skip=*/1});
  Trailer& trailer = *end;
  trailer = {size, heap().stacks.intern(pcs, trace.depth), 0};
  trailer.check = check_for(trailer);
  Heap::Totals& totals = heap().totals[trailer.stack];
  totals.blocks.fetch_add(1, std::memory_order_relaxed);
  totals.bytes.fetch_add(static_cast<long>(size), std::memory_order_relaxed);
  count_as_live(trailer, 1);
  return block;
}

// Null if the block is not counted.
Trailer* find_trailer(void* block) {
  Trailer* const trailer = end_of(block);
  if (trailer == nullptr || trailer->check != check_for(*trailer)) return nullptr;
  return trailer->stack < heap().stacks.id_limit() ? trailer : nullptr;
}

[[gnu::destructor]] void write_profile() {
  // If a signal handler has called exit() inside the allocator, allocating would hang.
  if (is_inside || heap().totals == nullptr) return;
  auto& [stacks, totals, profile, error, given, prefix] = heap();
  is_inside = true;
  // The stacks that found no room have the id kFull, and show as one that is unknown.
  for (uint32_t id = 0; id < stacks.id_limit() && !error; ++id) {
    const sigwalk::StackView stack = stacks.stack(id);
    if (stack.pcs == nullptr && (id != sigwalk::StackTable::kFull || stacks.refused() == 0))
      continue;
    const Heap::Totals& sum = totals[id];
    error = profile.add(stack, {sum.blocks.load(), sum.bytes.load(), sum.live_blocks.load(),
                                sum.live_bytes.load()});
  }
  const std::string path = prefix + '.' + std::to_string(getpid()) + ".pb.gz";
  if (!error) error = profile.write(path);
  if (error) std::fprintf(stderr, "cannot write %s: %s\n", path.c_str(), error.message().c_str());
}

}  // namespace

// NOLINTBEGIN(*-inconsistent-declaration-parameter-name)
extern "C" {

void* malloc(size_t size) noexcept {
  return counted(next<malloc>("malloc", with_trailer(size)), size);
}

void* calloc(size_t count, size_t size) noexcept {
  if (__builtin_mul_overflow(count, size, &size)) size = SIZE_MAX;
  return counted(next<calloc>("calloc", size_t{1}, with_trailer(size)), size);
}

void* memalign(size_t alignment, size_t size) noexcept {
  return counted(next<memalign>("memalign", alignment, with_trailer(size)), size);
}

[[gnu::alias("memalign")]] void* aligned_alloc(size_t alignment, size_t size) noexcept;

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  if (alignment < sizeof block || (alignment & (alignment - 1)) != 0) return EINVAL;
  void* const made = counted(next<memalign>("memalign", alignment, with_trailer(size)), size);
  if (made != nullptr) *block = made;
  return made != nullptr ? 0 : ENOMEM;
}

void free(void* block) noexcept {
  if (Trailer* const trailer = find_trailer(block)) count_as_live(std::exchange(*trailer, {}), -1);
  next<free>("free", block);
}

void* realloc(void* block, size_t size) noexcept {
  Trailer* const trailer = find_trailer(block);
  const Trailer before = trailer != nullptr ? std::exchange(*trailer, {}) : Trailer{};
  const bool is_freed = block != nullptr && size == 0;
  void* const moved = next<realloc>("realloc", block, is_freed ? 0 : with_trailer(size));
  if (trailer != nullptr && moved == nullptr && !is_freed) {
    *trailer = before;
  } else if (trailer != nullptr) {
    count_as_live(before, -1);
  }
  return counted(moved, size);
}

size_t malloc_usable_size(void* block) noexcept {
  const Trailer* const trailer = find_trailer(block);
  return trailer != nullptr ? trailer->size : room_in(block);
}

}  // extern "C"
// NOLINTEND(*-inconsistent-declaration-parameter-name)
