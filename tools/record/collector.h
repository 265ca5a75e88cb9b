// The recorder's half of the mailbox. It keeps each distinct stack once.

#ifndef SIGWALK_TOOLS_RECORD_COLLECTOR_H_
#define SIGWALK_TOOLS_RECORD_COLLECTOR_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/mailbox.h"
#include "tools/record/module.h"
#include "tools/record/profile.h"

namespace sigwalk::tool {

class Collector {
 public:
  explicit Collector(std::chrono::nanoseconds period);
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  ~Collector();

  [[nodiscard]] int mailbox_id() const { return mailbox_id_; }

  // Empties the full slots.
  void collect();

  // Closes the mailbox and names every address.
  Profile finish() &&;

 private:
  bool add_sample(std::string_view bytes);
  std::size_t mapping_id(std::string_view path, std::string_view build_id);
  std::uint32_t location(std::size_t mapping_id, std::uint64_t address);
  std::uint32_t marker(const char* name);

  int mailbox_id_;
  Mailbox* mailbox_ = nullptr;
  Profile profile_;
  std::vector<Module> modules_;
  std::map<std::pair<std::string, std::string>, std::size_t> mapping_ids_;
  std::map<std::pair<std::size_t, std::uint64_t>, std::uint32_t> locations_;
  std::map<std::string_view, std::uint32_t> markers_;
  std::map<std::vector<std::uint32_t>, Tally> stacks_;
};

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_COLLECTOR_H_
