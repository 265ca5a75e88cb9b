// The recorder's half of the mailbox.

#ifndef SIGWALK_TOOLS_RECORD_INBOX_H_
#define SIGWALK_TOOLS_RECORD_INBOX_H_

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "tools/mailbox.h"
#include "tools/record/descriptor.h"

namespace sigwalk::tool {

// The program can scribble on the mailbox, so no number in a letter is trusted.
struct Letter {
  Header header;
  std::string body;
  std::uint32_t cell;
};

// Such as Header::thread_name.
template <std::size_t kSize>
std::string text_of(const char (&name)[kSize]) {
  return std::string(name, kSize).c_str();  // NOLINT(readability-redundant-string-cstr): it cuts.
}

// Whether that thread, as the recorder numbers them, has the mailbox where an agent said. A
// letter's ids may be of another pid namespace, and its process may have ended or called exec
// since.
bool has_mailbox(pid_t tid, std::uintptr_t address);

class Inbox {
 public:
  explicit Inbox(std::chrono::nanoseconds period);
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox();

  [[nodiscard]] int id() const { return id_; }
  [[nodiscard]] std::chrono::nanoseconds period() const { return period_; }
  [[nodiscard]] int event_descriptor() const { return event_descriptor_.number(); }

  // Waits until an agent rings, for so long at most. Returns the letters in order.
  std::vector<Letter> receive(std::chrono::nanoseconds timeout);

  // For a letter whose writer waits.
  void answer(const Letter& letter, bool is_granted);

  void set_queued_signals(std::uint64_t count) { mailbox_->queued_signals = count; }

  // Any thread may call it. It ends a wait in receive(), and has the agents stand aside.
  void close();
  [[nodiscard]] bool is_closed() const { return is_closed_; }

  [[nodiscard]] std::uint64_t dropped() const { return mailbox_->dropped; }

 private:
  Letter take(std::uint32_t first, const Header& header);

  int id_;
  std::chrono::nanoseconds period_;
  Descriptor event_descriptor_;
  Mailbox* mailbox_ = nullptr;
  std::uint32_t rings_heard_ = 0;
  std::atomic<bool> is_closed_{false};  // Orders nothing. The program could reset the mailbox's.
};

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_INBOX_H_
