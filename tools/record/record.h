// `sigwalk record`, from checked arguments to exit status.

#ifndef SIGWALK_TOOLS_RECORD_RECORD_H_
#define SIGWALK_TOOLS_RECORD_RECORD_H_

#include <string>
#include <vector>

namespace sigwalk::tool {

struct RecordOptions {
  int hertz = 1000;
  std::string output = "sigwalk.svg";
  std::vector<std::string> command;
};

// Returns the command's exit status, or throws a Failure.
int record(const RecordOptions& options);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_RECORD_H_
