// An error that ends the command with a message.

#ifndef SIGWALK_TOOLS_RECORD_FAILURE_H_
#define SIGWALK_TOOLS_RECORD_FAILURE_H_

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

namespace sigwalk::tool {

class Failure : public std::runtime_error {
 public:
  // The exit statuses of env and timeout.
  static constexpr int kOurs = 125;
  static constexpr int kCannotRun = 126;
  static constexpr int kNotFound = 127;

  explicit Failure(const std::string& message, int exit_status = kOurs)
      : std::runtime_error(message), exit_status_(exit_status) {}

  [[nodiscard]] int exit_status() const { return exit_status_; }

 private:
  int exit_status_;
};

inline Failure system_failure(const std::string& what, int error = errno) {
  return Failure(what + ": " + std::strerror(error));
}

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_FAILURE_H_
