// What the scenarios of Profile share.

#ifndef SIGWALK_TESTS_PROFILE_FIXTURES_H_
#define SIGWALK_TESTS_PROFILE_FIXTURES_H_

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include <sigwalk/profile.h>

#include "tests/support/scenario.h"

namespace sigwalk::test {

// The command must succeed.
inline std::string output_of(const std::string& command) {
  std::FILE* const pipe = popen(command.c_str(), "r");
  CHECK(pipe != nullptr);
  std::string text;
  for (int byte = 0; (byte = std::fgetc(pipe)) != EOF;) text += static_cast<char>(byte);
  CHECK_THAT(pclose(pipe), ==, 0);
  return text;
}

// With single spaces between words.
inline std::string pprof(const std::string& arguments) {
  return output_of("out=$(go tool pprof -symbolize=none " + arguments +
                   ") && echo \"$out\" | tr -s ' \t' ' '");
}

inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline void check_has(const char* file, int line, const std::string& text,
                      const std::string& part) {
  if (has(text, part)) return;
  dprintf(STDOUT_FILENO, "%s\n", text.c_str());
  fail(file, line, ("the text above has " + part).c_str());
}

#define CHECK_HAS(text, part) ::sigwalk::test::check_has(__FILE__, __LINE__, text, part)

inline std::string text_of(Profile& profile, ProfileFormat format = ProfileFormat::folded) {
  std::string text;
  CHECK(!profile.write_to_string(text, format));
  return text;
}

// Makes an empty folder the present one.
class ScratchFolder {
 public:
  ScratchFolder() {
    char built[4096];
    CHECK(realpath(beside_program(""), built) != nullptr);
    built_ = built;
    CHECK(mkdtemp(path_) != nullptr && chdir(path_) == 0);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { output_of(std::string("rm -rf ") + path_); }

  // The path of a file that is built beside this program, quoted for the shell.
  [[nodiscard]] std::string built(const char* name) const {
    return '\'' + built_ + '/' + name + '\'';
  }

 private:
  std::string built_;
  char path_[32] = "/tmp/sigwalk-profile-XXXXXX";
};

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_PROFILE_FIXTURES_H_
