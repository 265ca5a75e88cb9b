// This file is part of sigwalk::profile, and not of the main library.

#include "sigwalk/profile.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "lib/c_api/conversions.h"
#include "lib/errors.h"
#include "sigwalk/sampler.h"

using sigwalk::Profile;
using sigwalk::ProfileFormat;
using sigwalk::internal::to_c;

struct sigwalk_profile {  // NOLINT(readability-identifier-naming)
  Profile profile;
  std::size_t type_count;
};

namespace {

constexpr uint32_t kNotLocated = UINT32_MAX;

std::string_view text_of(const char* text) { return text != nullptr ? text : ""; }

std::vector<sigwalk::Label> labels_from_c(const sigwalk_label* labels, size_t count) {
  std::vector<sigwalk::Label> converted;
  for (const sigwalk_label& label : sigwalk::internal::List<sigwalk_label>(labels, count)) {
    if (label.text != nullptr) {
      converted.emplace_back(text_of(label.key), label.text);
    } else {
      converted.emplace_back(text_of(label.key), label.number, text_of(label.unit));
    }
  }
  return converted;
}

// Profile refuses what an unknown number becomes.
ProfileFormat format_from_c(int format) {
  static_assert(static_cast<int>(ProfileFormat::pprof) == SIGWALK_FORMAT_PPROF - 1 &&
                static_cast<int>(ProfileFormat::folded) == SIGWALK_FORMAT_FOLDED - 1 &&
                static_cast<int>(ProfileFormat::flame_graph) == SIGWALK_FORMAT_FLAME_GRAPH - 1);
  return static_cast<ProfileFormat>(static_cast<unsigned>(format) - 1);
}

template <class Work>
int with_profile(sigwalk_profile* handle, Work work) {
  if (handle == nullptr) return EINVAL;
  return to_c(sigwalk::internal::attempt([&] { return work(handle->profile); }));
}

}  // namespace

sigwalk_profile* sigwalk_profile_create(const sigwalk_sample_type* types, size_t count) {
  std::unique_ptr<sigwalk_profile> made;
  const std::error_code error = sigwalk::internal::attempt([&] {
    std::vector<sigwalk::SampleType> given;
    for (const auto& type : sigwalk::internal::List<sigwalk_sample_type>(types, count)) {
      given.push_back({text_of(type.name), text_of(type.unit)});
    }
    made = std::make_unique<sigwalk_profile>(given.empty()
                                                 ? sigwalk_profile{Profile(), 2}
                                                 : sigwalk_profile{Profile(given), given.size()});
    return made->profile.set_title({});  // This fails if the constructor has.
  });
  return error ? nullptr : made.release();
}

void sigwalk_profile_destroy(sigwalk_profile* profile) { delete profile; }

int sigwalk_profile_add(sigwalk_profile* profile, void* const* pcs, size_t depth,
                        bool was_interrupted, const int64_t* values, const sigwalk_label* labels,
                        size_t label_count) {
  return with_profile(profile, [&](Profile& it) {
    return it.add({pcs, depth, was_interrupted}, {values, profile->type_count},
                  labels_from_c(labels, label_count));
  });
}

int sigwalk_profile_add_sample(sigwalk_profile* profile, const sigwalk_sample* sample,
                               const sigwalk_label* labels, size_t label_count) {
  if (sample == nullptr) return EINVAL;
  using std::chrono::nanoseconds;
  const sigwalk::Sample converted{
      sample->tid,
      nanoseconds(sample->weight_ns),
      sample->pcs,
      sample->depth,
      static_cast<sigwalk::Stop>(sample->stop),
      sample->runtime_frames,
      sample->runtime_depth,
      sample->in_collector,
      std::chrono::steady_clock::time_point(nanoseconds(sample->time_ns))};
  return with_profile(
      profile, [&](Profile& it) { return it.add(converted, labels_from_c(labels, label_count)); });
}

int sigwalk_profile_add_locations(sigwalk_profile* profile, const uint32_t* locations, size_t depth,
                                  const int64_t* values, const sigwalk_label* labels,
                                  size_t label_count) {
  return with_profile(profile, [&](Profile& it) {
    std::vector<Profile::Location> stack;
    for (const uint32_t location : sigwalk::internal::List<uint32_t>(locations, depth)) {
      stack.push_back(Profile::Location{location});
    }
    return it.add_locations(stack, {values, profile->type_count},
                            labels_from_c(labels, label_count));
  });
}

uint32_t sigwalk_profile_locate(sigwalk_profile* profile, const void* instruction) {
  if (profile == nullptr) return kNotLocated;
  return static_cast<uint32_t>(profile->profile.locate(instruction));
}

uint32_t sigwalk_profile_locate_in_file(sigwalk_profile* profile, const char* path,
                                        const char* build_id, uint64_t address) {
  if (profile == nullptr) return kNotLocated;
  return static_cast<uint32_t>(
      profile->profile.locate_in_file(text_of(path), text_of(build_id), address));
}

int sigwalk_profile_add_file(sigwalk_profile* profile, const char* path, const char* build_id,
                             const char* other_path) {
  return with_profile(profile, [&](Profile& it) {
    return it.add_file(text_of(path), text_of(build_id), text_of(other_path));
  });
}

uint32_t sigwalk_profile_locate_by_name(sigwalk_profile* profile, const char* function,
                                        const char* file, int line) {
  if (profile == nullptr) return kNotLocated;
  return static_cast<uint32_t>(
      profile->profile.locate_by_name(text_of(function), text_of(file), line));
}

const char* sigwalk_profile_function_at(sigwalk_profile* profile, uint32_t location) {
  return profile != nullptr ? profile->profile.function_at(Profile::Location{location}) : "";
}

int sigwalk_profile_set_title(sigwalk_profile* profile, const char* title) {
  return with_profile(profile, [&](Profile& it) { return it.set_title(text_of(title)); });
}

int sigwalk_profile_set_default_type(sigwalk_profile* profile, const char* name) {
  return with_profile(profile, [&](Profile& it) { return it.set_default_type(text_of(name)); });
}

int sigwalk_profile_set_period(sigwalk_profile* profile, sigwalk_sample_type type, int64_t period) {
  return with_profile(profile, [&](Profile& it) {
    return it.set_period({text_of(type.name), text_of(type.unit)}, period);
  });
}

int sigwalk_profile_set_time(sigwalk_profile* profile, int64_t start_ns, int64_t duration_ns) {
  using Clock = std::chrono::system_clock;
  using std::chrono::nanoseconds;
  const Clock::time_point start(std::chrono::duration_cast<Clock::duration>(nanoseconds(start_ns)));
  return with_profile(profile,
                      [&](Profile& it) { return it.set_time(start, nanoseconds(duration_ns)); });
}

int sigwalk_profile_write(sigwalk_profile* profile, const char* path, int format) {
  return with_profile(profile, [&](Profile& it) {
    return format == SIGWALK_FORMAT_BY_PATH ? it.write(text_of(path))
                                            : it.write(text_of(path), format_from_c(format));
  });
}

int sigwalk_profile_write_to_memory(sigwalk_profile* profile, int format, char** bytes,
                                    size_t* size) {
  if (bytes == nullptr || size == nullptr) return EINVAL;
  *bytes = nullptr;
  *size = 0;
  return with_profile(profile, [&](Profile& it) {
    std::string text;
    if (const std::error_code error = it.write_to_string(text, format_from_c(format))) return error;
    *bytes = static_cast<char*>(std::malloc(text.size() + 1));
    if (*bytes == nullptr) return std::make_error_code(std::errc::not_enough_memory);
    std::memcpy(*bytes, text.c_str(), text.size() + 1);
    *size = text.size();
    return std::error_code();
  });
}
