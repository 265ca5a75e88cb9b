// Sums values by stack, names the frames, and writes pprof, folded stacks or a flame graph. Needs
// the library sigwalk::profile.
//
//   sigwalk::Profile profile({{"waits", "count"}, {"delay", "nanoseconds"}});
//   profile.add({pcs, depth}, {1, waited}, {{"lock", "orders"}});
//   if (std::error_code error = profile.write("locks.pb.gz")) report(error);
//
// Use a Profile on one thread at a time, and never in a signal handler: it allocates, and reads
// files. It copies all that it is given. A call that fails leaves the samples as they were, and any
// call may fail with not_enough_memory. A list may be one in braces, an array, a vector, or
// {pointer, size}.

#ifndef SIGWALK_PROFILE_H_
#define SIGWALK_PROFILE_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>

#include "sigwalk/internal/callback.h"
#include "sigwalk/internal/list.h"
#include "sigwalk/stack_view.h"

namespace sigwalk {

struct Sample;

// What a value measures. Tools know the units "count", "bytes" and "nanoseconds".
struct SampleType {
  std::string_view name;
  std::string_view unit;
};

// Keeps samples with one stack apart, by a text or a number. Only pprof shows labels.
struct Label {
  constexpr Label(std::string_view its_key, std::string_view its_text) noexcept
      : key(its_key), text(its_text) {}
  // A template, so that 0 is never taken for a null text.
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  constexpr Label(std::string_view its_key, Integer its_number,
                  std::string_view its_unit = {}) noexcept
      : key(its_key), number(static_cast<std::int64_t>(its_number)), unit(its_unit) {}

  std::string_view key;
  std::string_view text;
  std::optional<std::int64_t> number;
  std::string_view unit;
};

enum class ProfileFormat {
  pprof,        // .pb.gz: profile.proto, gzipped.
  folded,       // .folded: a line for each stack, such as "main;parse;read 42".
  flame_graph,  // .svg: one file, with zoom and search.
};

// By the ending of the path, as above.
std::optional<ProfileFormat> profile_format_of(std::string_view path) noexcept;

class Profile {
 public:
  // A frame, for add_locations(). It is good for the Profile that made it.
  enum class Location : std::uint32_t {};

  // For a Sampler. Its types are samples/count and cpu/nanoseconds.
  Profile() noexcept : Profile({{"samples", "count"}, {"cpu", "nanoseconds"}}) {}

  // With an empty list, as after a move, all that can fail gives invalid_argument.
  explicit Profile(internal::List<SampleType> types) noexcept;

  Profile(Profile&& other) noexcept
      : state_(std::exchange(other.state_, nullptr)),
        error_(std::exchange(other.error_, std::errc::invalid_argument)) {}
  Profile& operator=(Profile&& other) noexcept {
    Profile taken(std::move(other));
    std::swap(state_, taken.state_);
    std::swap(error_, taken.error_);
    return *this;
  }
  ~Profile();

  // Adds one value for each type to those of the stack with these labels. Each address is looked up
  // among the modules that this process has now, and keeps its name if its module is unloaded
  // later.
  //   invalid_argument   there are more or fewer values than types
  //   value_too_large    the sizes of a type's values would add up to more than 63 bits
  std::error_code add(StackView stack, internal::NumberList values,
                      internal::List<Label> labels = {}) noexcept;

  // Adds the values 1 and sample.weight, with the thread's id as the label "tid". The profile
  // must have two types, the second in nanoseconds.
  std::error_code add(const Sample& sample, internal::List<Label> labels = {}) noexcept;

  // For stacks that have an interpreter's frames, or come from another process. They are innermost
  // first. If one of the locate functions has failed, this fails on its result.
  std::error_code add_locations(internal::List<Location> stack, internal::NumberList values,
                                internal::List<Label> labels = {}) noexcept;

  // An instruction of this process: see Frame::instruction().
  Location locate(const void* instruction) noexcept;

  // An instruction, by the address that addr2line takes. The file is opened at once. It gives names
  // only if it has that build id, which is in hexadecimal, or if `build_id` is empty.
  Location locate_in_file(std::string_view path, std::string_view build_id,
                          std::uint64_t address) noexcept;

  // Gives a second way to a module's file, such as a link in /proc, for when `path` leads to none
  // or to another. Both are opened at once. Only a module's first call counts, and it does not
  // change the names that have been written or asked for.
  std::error_code add_file(std::string_view path, std::string_view build_id,
                           std::string_view other_path) noexcept;

  // A frame that the caller has a name for.
  Location locate_by_name(std::string_view function, std::string_view file = {},
                          int line = 0) noexcept;

  // The name of the innermost function there, good until the next call; empty after an error. It is
  // safe to print: control characters, and bytes that are not UTF-8, are written as \xNN. Call it
  // once all is added: like write(), it reads the files of all locations that are new.
  const char* function_at(Location location) noexcept;

  // A comment in pprof, and the heading of a flame graph.
  std::error_code set_title(std::string_view title) noexcept;

  // The type that pprof shows first, and the other formats alone. By default it is the last.
  std::error_code set_default_type(std::string_view name) noexcept;

  // How much of `type` lies between two samples. Folded stacks then count that type in periods.
  std::error_code set_period(SampleType type, std::int64_t period) noexcept;

  // By default a profile lasts from its construction, or its first Sample, until it is written.
  std::error_code set_time(std::chrono::system_clock::time_point start,
                           std::chrono::nanoseconds duration) noexcept;

  // Replaces the file, or fails and leaves it as it was. Without a format, it goes by the ending of
  // the path, and gives invalid_argument for an unknown one. More may be added afterwards. It waits
  // while a thread of its own finds the names, which takes more stack than a fiber has.
  std::error_code write(std::string_view path,
                        std::optional<ProfileFormat> format = std::nullopt) noexcept;

  // The same for a string, such as the body of an HTTP response.
  std::error_code write_to_string(std::string& bytes, ProfileFormat format) noexcept {
    return encode(format, [&](std::string_view encoded) { bytes.assign(encoded); });
  }

 private:
  struct State;

  // std::string has two ABIs in libstdc++, so none is handed to the library.
  std::error_code encode(ProfileFormat format,
                         internal::Callback<void(std::string_view)> take) noexcept;

  template <class Work>
  std::error_code attempt(Work work) noexcept;

  State* state_ = nullptr;
  std::errc error_ = std::errc::invalid_argument;  // Why there is no state.
};

}  // namespace sigwalk

#endif  // SIGWALK_PROFILE_H_
