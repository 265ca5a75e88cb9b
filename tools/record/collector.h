// The recorder's half of the mailbox. It moves samples from there to a Profile.

#ifndef SIGWALK_TOOLS_RECORD_COLLECTOR_H_
#define SIGWALK_TOOLS_RECORD_COLLECTOR_H_

#include <chrono>
#include <string_view>

#include "sigwalk/profile.h"
#include "tools/mailbox.h"
#include "tools/record/summary.h"

namespace sigwalk::tool {

class Collector {
 public:
  Collector(std::chrono::nanoseconds period, Profile& profile);
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  ~Collector();

  [[nodiscard]] int mailbox_id() const { return mailbox_id_; }

  // Empties the full slots.
  void collect();

  // Closes the mailbox.
  Summary finish() &&;

 private:
  bool add_sample(std::string_view bytes);

  int mailbox_id_;
  Mailbox* mailbox_ = nullptr;
  Profile& profile_;
  Summary summary_;
};

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_COLLECTOR_H_
