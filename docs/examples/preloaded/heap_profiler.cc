// A heap profiler for unmodified programs, with glibc. It traces every allocation, and at exit
// writes what each stack has allocated, and how much of that is still live.
//
//   c++ -O2 -shared -fPIC heap_profiler.cc $(pkg-config --cflags --libs sigwalk-profile) -o heap.so
//   LD_PRELOAD=$PWD/heap.so HEAP_PROFILE=/tmp/heap program
//   go tool pprof -top -sample_index=alloc_space /tmp/heap.PID.pb.gz

#define SIGWALK_STATIC_TLS 1  // It is faster, and a preloaded library always gets it.

#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include <sigwalk/profile.h>
#include <sigwalk/stack_table.h>
#include <sigwalk/trace_cache.h>

// NOLINTBEGIN(*-reserved-identifier, *-identifier-naming): glibc's names for its own functions.
extern "C" void* __libc_calloc(size_t, size_t);
extern "C" void* __libc_malloc(size_t);
extern "C" void* __libc_memalign(size_t, size_t);
extern "C" void* __libc_realloc(void*, size_t);
extern "C" void __libc_free(void*);
// NOLINTEND(*-reserved-identifier, *-identifier-naming)

namespace {

[[gnu::tls_model("initial-exec")]] thread_local sigwalk::TraceCache cache;
// Set while this file's own code may allocate. Those blocks are not counted.
[[gnu::tls_model("initial-exec")]] thread_local bool is_inside = false;

struct Heap {
  struct Totals {  // They order nothing.
    std::atomic<long> blocks, bytes, live_blocks, live_bytes;
  };
  sigwalk::StackTable stacks{1'000'000};
  Totals* totals = static_cast<Totals*>(__libc_calloc(stacks.id_limit(), sizeof(Totals)));
  size_t (*room_in)(void*) = reinterpret_cast<decltype(room_in)>(dlsym(RTLD_NEXT,
                                                                       "malloc_usable_size"));
  sigwalk::Profile profile{{{"alloc_objects", "count"},
                            {"alloc_space", "bytes"},
                            {"inuse_objects", "count"},
                            {"inuse_space", "bytes"}}};
};

// The first malloc may come before any constructor, and the last after every destructor.
Heap& heap() {
  static Heap* const made = [] {
    is_inside = true;
    auto* const result = new Heap;
    is_inside = false;
    return result;
  }();
  return *made;
}

// It ends each block that is counted. A block that lacks it is still one that libc can free.
struct Trailer {
  size_t size;
  uint32_t stack;
  uint32_t check;
};

uint32_t check_for(const Trailer& trailer) {
  const uint64_t hash = (reinterpret_cast<uintptr_t>(&trailer) + trailer.size) * 0x9e3779b97f4a7c15;
  return static_cast<uint32_t>(hash >> 32) | 1;
}

Trailer& trailer_of(void* block) {
  return reinterpret_cast<Trailer*>(static_cast<char*>(block) + heap().room_in(block))[-1];
}

size_t with_trailer(size_t size) { return size < SIZE_MAX / 2 ? size + sizeof(Trailer) : SIZE_MAX; }

void count_as_live(const Trailer& trailer, long sign) {
  Heap::Totals& totals = heap().totals[trailer.stack];
  totals.live_blocks.fetch_add(sign, std::memory_order_relaxed);
  totals.live_bytes.fetch_add(sign * static_cast<long>(trailer.size), std::memory_order_relaxed);
}

// It is inlined, so the one frame to skip is that of malloc or its like.
[[gnu::always_inline]] inline void* counted(void* block, size_t size) {
  if (block == nullptr || is_inside || heap().totals == nullptr) return block;
  void* pcs[256];
  const sigwalk::Trace trace = cache.unwind(sigwalk::exact, pcs, 256, {/*skip=*/1});
  Trailer& trailer = trailer_of(block);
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
  if (block == nullptr || is_inside) return nullptr;
  Trailer& trailer = trailer_of(block);
  const bool is_ours =
      trailer.check == check_for(trailer) && trailer.stack < heap().stacks.id_limit();
  return is_ours ? &trailer : nullptr;
}

[[gnu::destructor]] void write_profile() {
  auto& [stacks, totals, room_in, profile] = heap();
  if (totals == nullptr) return;
  is_inside = true;
  std::error_code error;
  // The stacks that found no room have the id kFull, and show as one that is unknown.
  for (uint32_t id = 0; id < stacks.id_limit() && !error; ++id) {
    const sigwalk::StackView stack = stacks.stack(id);
    if (stack.pcs == nullptr && (id != sigwalk::StackTable::kFull || stacks.refused() == 0))
      continue;
    const Heap::Totals& sum = totals[id];
    error = profile.add(stack, {sum.blocks.load(), sum.bytes.load(), sum.live_blocks.load(),
                                sum.live_bytes.load()});
  }
  const char* const prefix = std::getenv("HEAP_PROFILE");
  const std::string path =
      (prefix != nullptr ? prefix : "heap") + ('.' + std::to_string(getpid()) + ".pb.gz");
  if (!error) error = profile.write(path);
  if (error) std::fprintf(stderr, "cannot write %s: %s\n", path.c_str(), error.message().c_str());
}

}  // namespace

// NOLINTBEGIN(*-inconsistent-declaration-parameter-name)
extern "C" {

void* malloc(size_t size) noexcept { return counted(__libc_malloc(with_trailer(size)), size); }

void* calloc(size_t count, size_t size) noexcept {
  if (__builtin_mul_overflow(count, size, &size)) size = SIZE_MAX;
  return counted(__libc_calloc(1, with_trailer(size)), size);
}

void* memalign(size_t alignment, size_t size) noexcept {
  return counted(__libc_memalign(alignment, with_trailer(size)), size);
}

[[gnu::alias("memalign")]] void* aligned_alloc(size_t alignment, size_t size) noexcept;

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  if (alignment < sizeof block || (alignment & (alignment - 1)) != 0) return EINVAL;
  void* const made = counted(__libc_memalign(alignment, with_trailer(size)), size);
  if (made != nullptr) *block = made;
  return made != nullptr ? 0 : ENOMEM;
}

void free(void* block) noexcept {
  if (Trailer* const trailer = find_trailer(block)) count_as_live(std::exchange(*trailer, {}), -1);
  __libc_free(block);
}

void* realloc(void* block, size_t size) noexcept {
  Trailer* const trailer = find_trailer(block);
  const Trailer before = trailer != nullptr ? std::exchange(*trailer, {}) : Trailer{};
  const bool is_freed = block != nullptr && size == 0;
  void* const moved = __libc_realloc(block, is_freed ? 0 : with_trailer(size));
  if (trailer != nullptr && moved == nullptr && !is_freed) {
    *trailer = before;
  } else if (trailer != nullptr) {
    count_as_live(before, -1);
  }
  return counted(moved, size);
}

size_t malloc_usable_size(void* block) noexcept {
  const Trailer* const trailer = find_trailer(block);
  return trailer != nullptr ? trailer->size : heap().room_in(block);
}

}  // extern "C"
// NOLINTEND(*-inconsistent-declaration-parameter-name)
