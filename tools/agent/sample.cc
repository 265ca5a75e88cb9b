#include "tools/agent/sample.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <ctime>
#include <utility>

#include "sigwalk/exact.h"
#include "sigwalk/memory.h"
#include "tools/agent/agent.h"
#include "tools/agent/libc.h"
#include "tools/agent/message.h"
#include "tools/agent/timers.h"

#pragma weak _dl_find_object

namespace sigwalk::tool {
namespace {

// Only this thread and its handler use them, and never at once.
SIGWALK_AGENT_PER_THREAD std::int64_t sampled_until = 0;  // By its CPU clock.
SIGWALK_AGENT_PER_THREAD std::int64_t resting_until = 0;  // By the monotonic clock.
SIGWALK_AGENT_PER_THREAD bool is_next_sample_late = false;

char program_path[PATH_MAX];
const r_debug* loader = nullptr;

std::int64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

template <class T>
std::uintptr_t address_of(const T* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

// dlopen adds to the end of the loader's list, so all before the loader's own entry stays for good.
bool is_permanent(const link_map* wanted) {
  const link_map* map = loader->r_map;
  while (map != nullptr && map != wanted && map->l_addr != loader->r_ldbase) map = map->l_next;
  return map == wanted;
}

class ModuleReader {
 public:
  // A module with a live frame stays loaded. But a broken trace may hold a stale address, in a
  // module that is being unloaded, and then only the kernel can read it safely.
  ModuleReader(const dl_find_object& found, Stop stop)
      : found_(found), stays_(stop == Stop::root || is_permanent(found.dlfo_link_map)) {}

  [[gnu::noinline]] void describe(Message& message) {
    link_map map{};
    if (!read(address_of(found_.dlfo_link_map), &map, sizeof map)) return;
    const bool is_program = found_.dlfo_link_map == loader->r_map;
    module_ = {address_of(found_.dlfo_map_start), address_of(found_.dlfo_map_end), map.l_addr, 0,
               0};
    if (is_program) {
      find_build_id(getauxval(AT_PHDR), getauxval(AT_PHNUM));
    } else if (Elf64_Ehdr elf{}; module_.low == module_.bias &&
                                 read(module_.low, &elf, sizeof elf) &&
                                 elf.e_phoff + elf.e_phnum * sizeof(Elf64_Phdr) <= 4096) {
      find_build_id(module_.low + elf.e_phoff, elf.e_phnum);  // Only the first page is sure.
    }

    char copy[1024];
    const char* path = is_program ? program_path : map.l_name;
    if (!stays_) {
      if (std::memchr(copy, '\0', safe_read(path, copy, sizeof copy)) == nullptr) return;
      path = copy;
    }
    // The recorder asks the kernel where the file is, but a short process is gone by then. The
    // vDSO's name has no slash, and is no file's.
    char folder[1024];
    const bool is_relative = path[0] != '/' && (is_program || std::strchr(path, '/') != nullptr);
    const auto folder_size = static_cast<std::size_t>(
        is_relative ? std::max(libc.syscall(SYS_getcwd, folder, sizeof folder), 0L) : 0);
    if (folder_size != 0) folder[folder_size - 1] = '/';
    module_.path_size = static_cast<std::uint32_t>(folder_size + std::strlen(path));
    message.append(&module_, sizeof module_);
    message.append(build_id_, module_.build_id_size);
    message.append(folder, folder_size);
    message.append(path, module_.path_size - folder_size);
  }

 private:
  bool read(std::uintptr_t address, void* to, std::size_t size) const {
    const auto* const from = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
    if (!stays_ || from == nullptr) return safe_read(from, to, size) == size;
    std::memcpy(to, from, size);
    return true;
  }

  // From memory, so that the recorder can tell whether the file has been replaced.
  void find_build_id(std::uintptr_t segments, std::size_t count) {
    for (std::size_t i = 0; i < count && module_.build_id_size == 0; ++i) {
      Elf64_Phdr segment{};
      if (!read(segments + i * sizeof segment, &segment, sizeof segment)) return;
      if (segment.p_type == PT_NOTE) find_build_id_in(segment);
    }
  }

  void find_build_id_in(const Elf64_Phdr& notes) {
    const std::size_t mask = notes.p_align == 8 ? 7 : 3;
    const std::uintptr_t end = module_.bias + notes.p_vaddr + notes.p_memsz;
    struct {
      Elf64_Nhdr header;
      char owner[sizeof ELF_NOTE_GNU];
    } note{};
    for (std::uintptr_t at = module_.bias + notes.p_vaddr;
         at + sizeof note <= end && read(at, &note, sizeof note);) {
      const std::uintptr_t body = (at + sizeof note.header + note.header.n_namesz + mask) & ~mask;
      const std::uint32_t size = note.header.n_descsz;
      if (note.header.n_type == NT_GNU_BUILD_ID &&
          std::memcmp(note.owner, ELF_NOTE_GNU, sizeof note.owner) == 0 && body + size <= end &&
          size <= sizeof build_id_ && read(body, build_id_, size)) {
        module_.build_id_size = size;
        return;
      }
      at = (body + size + mask) & ~mask;
    }
  }

  const dl_find_object& found_;
  bool stays_;
  ModuleHeader module_{};
  char build_id_[64] = {};
};

[[gnu::noinline]] void post_sample(const ucontext_t& context, std::int64_t weight) {
  Message message(Subject::sample);
  void* modules[32];  // Where each begins.
  void** modules_end = modules;
  dl_find_object found{};
  const Trace trace = walk(exact, context, [&](const Frame& frame) {
    if (message.header.depth == kMaxDepth) return false;
    ++message.header.depth;
    void* const instruction = frame.instruction();
    message.append(&instruction, sizeof instruction);
    const bool is_in_callees_module =
        found.dlfo_map_start <= instruction && instruction < found.dlfo_map_end;
    if (!is_in_callees_module && _dl_find_object(instruction, &found) == 0 &&
        modules_end != std::end(modules) &&
        std::find(modules, modules_end, found.dlfo_map_start) == modules_end) {
      *modules_end++ = found.dlfo_map_start;
    }
    return true;
  });
  std::for_each(modules, modules_end, [&](void* start) {
    if (_dl_find_object(start, &found) == 0) ModuleReader(found, trace.stop).describe(message);
  });
  message.header.nanoseconds = weight;
  message.header.stop = trace.stop == Stop::visitor ? Stop::buffer_full : trace.stop;
  message.post();
}

// The program's alternate stack may be small, and the kernel's frame has taken much of it. A
// sample takes about 3.6 KiB with GCC, and an 8 KiB stack has 4.8 KiB left with AVX-512.
bool has_room_for_sample(const ucontext_t& context) {
  constexpr std::uintptr_t kNeeded = 4608;
  return address_of(__builtin_frame_address(0)) - address_of(context.uc_stack.ss_sp) >= kNeeded;
}

}  // namespace

// After `ld.so PROGRAM` the kernel takes the loader for the program, and so has loaded no
// interpreter. glibc then corrects AT_EXECFN, but cannot correct /proc.
void remember_program() {
  loader = static_cast<r_debug*>(dlsym(RTLD_NEXT, "_r_debug"));
  if (getauxval(AT_BASE) == 0 || readlink("/proc/self/exe", program_path, PATH_MAX - 1) < 0) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    std::strncpy(program_path, reinterpret_cast<const char*>(getauxval(AT_EXECFN)), PATH_MAX - 1);
  }
}

bool program_needs_libraries() {
  const Elf64_Dyn* entry = loader->r_map->l_ld;
  while (entry->d_tag != DT_NULL && entry->d_tag != DT_NEEDED) ++entry;
  return entry->d_tag == DT_NEEDED;
}

void sample_this_thread(Subject announcement) {
  sampled_until = read_clock(CLOCK_THREAD_CPUTIME_ID);
  Message message(announcement);
  message.header.has_timers = set_timer(1);
  message.post();
}

void discard_next_sample() { is_next_sample_late = true; }

void take_sample(const ucontext_t& context) {
  if (!agent.mailbox->is_attended()) return stand_aside(Reason::none);
  // Signals merge, and skip the kernel's time. The thread's clock does not, so it gives the weight.
  // A light sample means that the timer and the perf event have both fired.
  const std::int64_t clock = read_clock(CLOCK_THREAD_CPUTIME_ID);
  const std::int64_t start = read_clock(CLOCK_MONOTONIC);
  const std::int64_t period = agent.mailbox->period_nanoseconds;
  if (clock - sampled_until < period / 2 || start < resting_until) return;
  if (!std::exchange(is_next_sample_late, false) && has_room_for_sample(context)) {
    post_sample(context, clock - sampled_until);
  } else {
    agent.mailbox->dropped.fetch_add(1, std::memory_order_relaxed);
  }
  sampled_until = clock;
  // A walk may take longer than the period, and then the thread would never run again. So it gets
  // as long as this one took. The limit is for a walk during which the thread was not running.
  const std::int64_t end = read_clock(CLOCK_MONOTONIC);
  resting_until = end + std::min<std::int64_t>(end - start, 1'000'000);
}

}  // namespace sigwalk::tool
