#include "tools/agent/message.h"

#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>

#include "tools/agent/agent.h"
#include "tools/agent/libc.h"

namespace sigwalk::tool {

Message::Message(Subject subject, Reason reason) : is_whole_(claim(0)) {
  first_ = last_;
  header.serial = agent.mailbox->serials.fetch_add(1, std::memory_order_release);
  header.size = sizeof header;
  header.pid = agent.pid;
  header.tid = static_cast<pid_t>(libc.syscall(SYS_gettid));
  std::memcpy(header.process_name, agent.name, sizeof agent.name);
  libc.syscall(SYS_prctl, PR_GET_NAME, header.thread_name);
  header.subject = subject;
  header.reason = reason;
  header.signal = agent.signal;
  header.mailbox_address = reinterpret_cast<std::uintptr_t>(agent.mailbox);
}

// Taking the first empty cell leaves most of the mailbox's pages untouched.
bool Message::claim(std::uint32_t from) {
  for (std::uint32_t cell = from; cell < Mailbox::kCells; ++cell) {
    std::atomic<CellState>& state = agent.mailbox->states[cell];
    CellState seen = state.load(std::memory_order_relaxed);
    if (seen == CellState::empty &&
        state.compare_exchange_strong(seen, CellState::claimed, std::memory_order_acquire)) {
      if (cells_++ != 0) agent.mailbox->cells[last_].next = cell;
      last_ = cell;
      return true;
    }
  }
  return false;
}

void Message::append(const void* bytes, std::size_t size) {
  for (const char* from = static_cast<const char*>(bytes); size != 0 && is_whole_;) {
    const std::size_t used = header.size % sizeof Cell::bytes;
    is_whole_ = used != 0 || claim(last_ + 1);
    if (!is_whole_) return;
    const std::size_t part = std::min(size, sizeof Cell::bytes - used);
    std::memcpy(agent.mailbox->cells[last_].bytes + used, from, part);
    header.size += static_cast<std::uint32_t>(part);
    from += part;
    size -= part;
  }
}

bool Message::post() {
  Mailbox& mailbox = *agent.mailbox;
  if (!is_whole_) {
    for (std::uint32_t cell = first_; cells_ != 0; --cells_) {
      const std::uint32_t next = mailbox.cells[cell].next % Mailbox::kCells;
      mailbox.states[cell].store(CellState::empty, std::memory_order_release);
      cell = next;
    }
    mailbox.dropped.fetch_add(1, std::memory_order_relaxed);
    return false;
  }
  std::memcpy(mailbox.cells[first_].bytes, &header, sizeof header);
  mailbox.states[first_].store(CellState::posted, std::memory_order_release);
  // Samples can wait for the recorder's next round, unless they pile up.
  if (header.subject != Subject::sample || last_ > Mailbox::kCells / 8) {
    mailbox.bell.fetch_add(1, std::memory_order_release);
    libc.syscall(SYS_futex, &mailbox.bell, FUTEX_WAKE, 1);
  }
  return true;
}

bool Message::ask() {
  constexpr int kPatience = 10'000;  // A second or two.
  if (!post()) return false;
  std::atomic<CellState>& state = agent.mailbox->states[first_];
  for (int i = 0; i < kPatience && agent.mailbox->is_attended(); ++i, pause_briefly()) {
    const CellState answer = state.load(std::memory_order_acquire);
    if (answer != CellState::granted && answer != CellState::refused) continue;
    state.store(CellState::empty, std::memory_order_release);
    return answer == CellState::granted;
  }
  return false;
}

void pause_briefly() {
  const timespec moment{0, 50'000};
  const int never_woken = 0;
  libc.syscall(SYS_futex, &never_woken, FUTEX_WAIT_PRIVATE, 0, &moment);
}

}  // namespace sigwalk::tool
