#include "sigwalk/profile.h"

#include <algorithm>

#include "lib/errors.h"
#include "lib/process/cancellation.h"
#include "lib/profile/data.h"
#include "lib/profile/formats.h"
#include "lib/profile/own_process.h"
#include "lib/profile/text.h"
#include "lib/profile/write_file.h"
#include "sigwalk/sampler.h"

namespace sigwalk {

using internal::List;
using internal::NumberList;
using std::chrono::steady_clock;

namespace {

constexpr auto kNoLocation = static_cast<Profile::Location>(UINT32_MAX);

std::error_code invalid() { return std::make_error_code(std::errc::invalid_argument); }

}  // namespace

struct Profile::State : internal::profile::Data {
  using Data::Data;

  // Every format needs a frame to put a value on.
  std::error_code add(List<Location> stack, NumberList values, List<Label> labels) {
    if (stack.size() == 0) return samples.add({locations.unknown()}, values, labels);
    return samples.add(stack, values, labels);
  }

  internal::profile::OwnProcess own_process{locations};
  // Empty once the user has set the time.
  std::optional<steady_clock::time_point> began = steady_clock::now();
  std::string last_name;  // What function_at() has returned.
};

// open() and close() are cancellation points, and unwinding from one would end the process here.
template <class Work>
std::error_code Profile::attempt(Work work) noexcept {
  if (state_ == nullptr) return std::make_error_code(error_);
  const internal::Uncancellable uncancellable;
  return internal::attempt([&] {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      return std::error_code();
    } else {
      return work();
    }
  });
}

std::optional<ProfileFormat> profile_format_of(std::string_view path) noexcept {
  constexpr std::pair<std::string_view, ProfileFormat> kEndings[] = {
      {".pb.gz", ProfileFormat::pprof},
      {".folded", ProfileFormat::folded},
      {".svg", ProfileFormat::flame_graph}};
  for (const auto& [ending, format] : kEndings) {
    if (path.size() >= ending.size() && path.substr(path.size() - ending.size()) == ending) {
      return format;
    }
  }
  return std::nullopt;
}

Profile::Profile(List<SampleType> types) noexcept {
  if (types.size() == 0) return;
  error_ = std::errc::not_enough_memory;
  internal::attempt([&] {
    state_ = new State(types);  // NOLINT(bugprone-unhandled-exception-at-new): attempt() does.
    return std::error_code();
  });
}

Profile::~Profile() {
  attempt([&] { delete state_; });
}

std::error_code Profile::add(StackView stack, NumberList values, List<Label> labels) noexcept {
  return attempt([&] { return state_->add(state_->own_process.locate(stack), values, labels); });
}

std::error_code Profile::add(const Sample& sample, List<Label> labels) noexcept {
  return attempt([&] {
    if (state_->types.back().unit != "nanoseconds") return invalid();
    std::vector<Location> stack = state_->own_process.locate({sample.pcs, sample.depth, true});
    // Or the outermost frame that was kept would pass for a root.
    if (sample.stop == Stop::buffer_full) stack.push_back(state_->locations.named("[cut]"));
    std::vector<Label> all_labels(labels.begin(), labels.end());
    all_labels.emplace_back("tid", sample.tid);
    const std::error_code error = state_->add(stack, {1, sample.weight}, all_labels);
    if (!error && state_->began && sample.time != steady_clock::time_point()) {
      state_->began = std::min(*state_->began, sample.time);
    }
    return error;
  });
}

std::error_code Profile::add_locations(List<Location> stack, NumberList values,
                                       List<Label> labels) noexcept {
  return attempt([&] {
    for (const Location location : stack) {
      if (location == kNoLocation) return std::make_error_code(std::errc::not_enough_memory);
      if (!state_->locations.has(location)) return invalid();
    }
    return state_->add(stack, values, labels);
  });
}

Profile::Location Profile::locate(const void* instruction) noexcept {
  void* const pc = const_cast<void*>(instruction);
  Location location = kNoLocation;
  attempt([&] { location = state_->own_process.locate({&pc, 1, true}).front(); });
  return location;
}

Profile::Location Profile::locate_in_file(std::string_view path, std::string_view build_id,
                                          std::uint64_t address) noexcept {
  Location location = kNoLocation;
  attempt([&] {
    location = state_->locations.at(state_->locations.add_module(path, build_id), address);
  });
  return location;
}

std::error_code Profile::add_file(std::string_view path, std::string_view build_id,
                                  std::string_view other_path) noexcept {
  return attempt(
      [&] { state_->locations.add_module(path, build_id, std::string(other_path).c_str()); });
}

Profile::Location Profile::locate_by_name(std::string_view function, std::string_view file,
                                          int line) noexcept {
  Location location = kNoLocation;
  attempt([&] { location = state_->locations.named(function, file, line); });
  return location;
}

const char* Profile::function_at(Location location) noexcept {
  const char* name = "";
  attempt([&] {
    if (!state_->locations.has(location) || state_->locations.name_all()) return;
    state_->last_name = internal::profile::printable(
        state_->locations[static_cast<std::size_t>(location)].lines.front().function);
    name = state_->last_name.c_str();
  });
  return name;
}

std::error_code Profile::set_title(std::string_view title) noexcept {
  return attempt([&] { state_->title = title; });
}

std::error_code Profile::set_default_type(std::string_view name) noexcept {
  return attempt([&] {
    for (std::size_t type = 0; type < state_->types.size(); ++type) {
      if (state_->types[type].name != name) continue;
      state_->default_type = type;
      return std::error_code();
    }
    return invalid();
  });
}

std::error_code Profile::set_period(SampleType type, std::int64_t period) noexcept {
  return attempt([&] {
    if (period <= 0) return invalid();
    state_->period_type = {std::string(type.name), std::string(type.unit)};
    state_->period = period;
    return std::error_code();
  });
}

std::error_code Profile::set_time(std::chrono::system_clock::time_point start,
                                  std::chrono::nanoseconds duration) noexcept {
  return attempt([&] {
    if (duration.count() < 0) return invalid();
    state_->began.reset();
    state_->start = start;
    state_->duration = duration;
    return std::error_code();
  });
}

std::error_code Profile::encode(ProfileFormat format,
                                internal::Callback<void(std::string_view)> take) noexcept {
  return attempt([&] {
    if (state_->began) {
      state_->duration = steady_clock::now() - *state_->began;
      state_->start =
          std::chrono::system_clock::now() -
          std::chrono::duration_cast<std::chrono::system_clock::duration>(state_->duration);
    }
    if (const std::error_code error = state_->locations.name_all()) return error;
    switch (format) {
      case ProfileFormat::pprof: {
        const std::optional<std::string> bytes = to_pprof(*state_);
        if (!bytes) return std::make_error_code(std::errc::not_enough_memory);
        take(*bytes);
        return std::error_code();
      }
      case ProfileFormat::folded:
        take(to_folded(*state_));
        return std::error_code();
      case ProfileFormat::flame_graph:
        take(to_flame_graph(*state_));
        return std::error_code();
    }
    return invalid();
  });
}

std::error_code Profile::write(std::string_view path,
                               std::optional<ProfileFormat> format) noexcept {
  if (!format) format = profile_format_of(path);
  if (!format || path.find('\0') != std::string_view::npos) return invalid();
  std::error_code writing;
  const std::error_code encoding = encode(*format, [&](std::string_view bytes) {
    writing = internal::profile::replace_file(std::string(path), bytes);
  });
  return encoding ? encoding : writing;
}

}  // namespace sigwalk
