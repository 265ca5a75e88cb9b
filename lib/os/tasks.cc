#include "lib/os/tasks.h"

#include <dirent.h>

#include "lib/os/file.h"
#include "lib/os/text.h"
#include "sigwalk/internal/memory/probe.h"

namespace sigwalk::internal {
namespace {

File open_task_file(pid_t id, const char* name) {
  char path[64];
  Text(path, sizeof path).text("/proc/self/task/").number(static_cast<Address>(id)).text(name);
  return File(path);
}

}  // namespace

bool Task::for_each(Callback<void(Task)> visit) noexcept {
  const File folder("/proc/self/task");
  alignas(dirent) char entries[4096] = {};
  while (const std::size_t size = folder.read_entries(entries, sizeof entries - sizeof(dirent))) {
    for (std::size_t offset = 0; offset < size;) {
      const auto* const entry = reinterpret_cast<const dirent*>(entries + offset);
      std::string_view name = entry->d_name;
      if (const std::uint64_t id = take_number(name)) visit(Task(static_cast<pid_t>(id)));
      offset += entry->d_reclen;
    }
  }
  return folder.is_open();
}

std::optional<Task::Status> Task::status() const noexcept {
  pid_t tid = id_;
  std::optional<Status> status;
  const auto look = [&](std::string_view line) {
    // A main thread that has exited stays as a zombie.
    if (take_prefix(line, "State:\tZ")) return false;
    // The last is the id in the thread's own namespace.
    if (take_prefix(line, "NSpid:")) {
      while (take_prefix(line, "\t")) tid = static_cast<pid_t>(take_number(line));
    }
    if (take_prefix(line, "SigBlk:\t")) status = Status{tid, take_number(line, 16)};
    return !status;
  };
  char room[2048] = {};
  open_task_file(id_, "/status").for_each_line(room, sizeof room, look);
  return status;
}

// The file has "running", or the call's number, its arguments, the stack pointer and the pc.
std::optional<Task::Sleep> Task::sleep() const noexcept {
  char text[256] = {};
  std::string_view rest(text, open_task_file(id_, "/syscall").read_at(0, text, sizeof text));
  std::string_view call = take_word(rest);
  Address values[8];
  std::size_t count = 0;
  for (; count < std::size(values) && take_prefix(rest, "0x"); take_prefix(rest, " "))
    values[count++] = take_number(rest, 16);
  if (count < 2) return std::nullopt;
  Sleep sleep{values[count - 2], values[count - 1], 0};
  if (take_number(call) == SYS_rt_sigtimedwait)
    copy_exactly(values[0], &sleep.awaited_signals, sizeof sleep.awaited_signals);
  return sleep;
}

// The file ends with a newline.
void Task::read_name(ThreadName& name) const noexcept {
  const std::size_t size = open_task_file(id_, "/comm").read_at(0, name, sizeof name);
  name[greater(size, 1) - 1] = '\0';
}

}  // namespace sigwalk::internal
