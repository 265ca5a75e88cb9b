// The agent's half of the mailbox. All of it is async-signal-safe.

#ifndef SIGWALK_TOOLS_AGENT_MESSAGE_H_
#define SIGWALK_TOOLS_AGENT_MESSAGE_H_

#include <cstddef>
#include <cstdint>

#include "tools/mailbox.h"

namespace sigwalk::tool {

// A message from the calling thread. One that finds the mailbox full is counted as dropped.
class Message {
 public:
  explicit Message(Subject subject, Reason reason = Reason::none);

  void append(const void* bytes, std::size_t size);

  // Both end the message. The second waits for the recorder, and is false if that refuses, or has
  // been stopped or killed.
  bool post();
  bool ask();

  Header header{};

 private:
  bool claim(std::uint32_t from);

  std::uint32_t first_ = 0;
  std::uint32_t last_ = 0;
  std::uint32_t cells_ = 0;
  bool is_whole_;
};

// Sleeps for 50 microseconds. It is no cancellation point.
void pause_briefly();

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_MESSAGE_H_
