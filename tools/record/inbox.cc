#include "tools/record/inbox.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>

#include "tools/record/failure.h"
#include "tools/record/proc.h"

namespace sigwalk::tool {
namespace {

// A program may have signals sent for its own descriptors, so ours get a number that it is unlikely
// to use for that.
Descriptor reserve_odd_descriptor() {
  Descriptor any(open("/", O_PATH | O_CLOEXEC));
  Descriptor odd(fcntl(any.number(), F_DUPFD_CLOEXEC, 499));
  return odd ? std::move(odd) : std::move(any);
}

void hold_robustly(pthread_mutex_t& mutex) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex, &attributes);
  pthread_mutex_lock(&mutex);
}

}  // namespace

bool has_mailbox(pid_t tid, std::uintptr_t address) {
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  const std::uintptr_t end = address + (sizeof(Mailbox) + page - 1) / page * page;
  struct stat status {};
  return lstat(mapped_file_link(tid, address, end).c_str(), &status) == 0;
}

Inbox::Inbox(std::chrono::nanoseconds period)
    : id_(shmget(IPC_PRIVATE, sizeof(Mailbox), IPC_CREAT | SHM_NORESERVE | 0600)), period_(period) {
  if (id_ < 0) throw system_failure("cannot create shared memory");
  mailbox_ = static_cast<Mailbox*>(shmat(id_, nullptr, 0));
  const int error = errno;
  // Linux lets agents attach it for as long as anyone has it attached.
  shmctl(id_, IPC_RMID, nullptr);
  if (reinterpret_cast<std::intptr_t>(mailbox_) == -1) {
    throw system_failure("cannot attach shared memory", error);
  }
  event_descriptor_ = reserve_odd_descriptor();
  mailbox_->magic = Mailbox::kMagic;
  mailbox_->period_nanoseconds = period.count();
  mailbox_->event_descriptor = event_descriptor();
  hold_robustly(mailbox_->held_by_recorder);
  set_queued_signals(number_in_status("self", "SigQ"));
}

Inbox::~Inbox() {
  // The mutex is never unlocked, which would follow pointers that the program can scribble on.
  close();
  shmdt(mailbox_);
}

std::vector<Letter> Inbox::receive(std::chrono::nanoseconds timeout) {
  const timespec limit{timeout.count() / 1'000'000'000, timeout.count() % 1'000'000'000};
  syscall(SYS_futex, &mailbox_->bell, FUTEX_WAIT, rings_heard_, &limit);
  rings_heard_ = mailbox_->bell.load(std::memory_order_acquire);

  const std::uint64_t serials = mailbox_->serials.load(std::memory_order_acquire);
  std::vector<Letter> letters;
  for (std::uint32_t cell = 0; cell < Mailbox::kCells; ++cell) {
    if (mailbox_->states[cell].load(std::memory_order_acquire) != CellState::posted) continue;
    Header header{};
    std::memcpy(&header, mailbox_->cells[cell].bytes, sizeof header);
    if (header.serial < serials) letters.push_back(take(cell, header));
  }
  std::sort(letters.begin(), letters.end(),
            [](const Letter& a, const Letter& b) { return a.header.serial < b.header.serial; });
  return letters;
}

Letter Inbox::take(std::uint32_t first, const Header& header) {
  const bool awaits_answer =
      header.subject == Subject::signal_changed || header.subject == Subject::filter_proposed;
  std::string bytes;
  // A chain leads upward, so it ends.
  for (std::uint32_t cell = first, lowest = first;
       lowest <= cell && cell < Mailbox::kCells && (cell == first || bytes.size() < header.size);) {
    bytes.append(mailbox_->cells[cell].bytes, sizeof Cell::bytes);
    const std::uint32_t next = mailbox_->cells[cell].next;
    const bool is_kept = cell == first && awaits_answer;
    mailbox_->states[cell].store(is_kept ? CellState::claimed : CellState::empty,
                                 std::memory_order_release);
    lowest = cell + 1;
    cell = next;
  }
  return {header, bytes.substr(sizeof header, header.size - sizeof header), first};
}

void Inbox::answer(const Letter& letter, bool is_granted) {
  mailbox_->states[letter.cell].store(is_granted ? CellState::granted : CellState::refused,
                                      std::memory_order_release);
}

void Inbox::close() {
  is_closed_ = true;
  mailbox_->is_closed = true;
  ++mailbox_->bell;
  syscall(SYS_futex, &mailbox_->bell, FUTEX_WAKE, 1);
}

}  // namespace sigwalk::tool
