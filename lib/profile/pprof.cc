// pprof's format: a gzipped perftools.profiles.Profile message.

#include <algorithm>
#include <map>
#include <numeric>
#include <protozero/pbf_writer.hpp>
#include <tuple>
#include <utility>

#include "lib/profile/formats.h"
#include "lib/profile/gzip.h"
#include "lib/profile/interner.h"
#include "lib/profile/text.h"

namespace sigwalk::internal::profile {
namespace {

using protozero::pbf_writer;

// The field numbers of profile.proto.
struct ProfileField {
  enum {
    sample_type = 1,
    sample,
    mapping,
    location,
    function,
    string_table,
    time_nanos = 9,
    duration_nanos,
    period_type,
    period,
    comment,
    default_sample_type
  };
};
struct ValueTypeField {
  enum { type = 1, unit };
};
struct SampleField {
  enum { location_id = 1, value, label };
};
struct LabelField {
  enum { key = 1, str, num, num_unit };
};
struct MappingField {
  enum {
    id = 1,
    memory_start,
    memory_limit,
    file_offset,
    filename,
    build_id,
    has_functions,
    has_filenames,
    has_line_numbers,
    has_inline_frames
  };
};
struct LocationField {
  enum { id = 1, mapping_id, address, line };
};
struct LineField {
  enum { function_id = 1, line };
};
struct FunctionField {
  enum { id = 1, name, system_name, filename };
};

// The format repeats a stack for each of its sets of labels. Side by side, the repeats compress to
// almost nothing.
std::vector<std::uint32_t> in_order_of_stack(const Samples& samples) {
  std::vector<std::uint32_t> order(samples.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::uint32_t a, std::uint32_t b) {
    return std::pair(samples.stack_of(a), a) < std::pair(samples.stack_of(b), b);
  });
  return order;
}

class Encoder {
 public:
  explicit Encoder(const Data& profile) : profile_(profile) {}

  std::optional<std::string> encode() && {
    string_id("");  // The format wants it first.
    add_description();
    for (const std::uint32_t sample : in_order_of_stack(profile_.samples)) add_sample(sample);
    // The format wants the program first.
    const Locations& locations = profile_.locations;
    for (const bool is_program : {true, false}) {
      for (std::size_t id = 1; id <= locations.mapping_count(); ++id) {
        if (locations.mapping(id).is_program == is_program) add_mapping(id, locations.mapping(id));
      }
    }
    for (std::size_t i = 0; i < locations.size(); ++i) add_location(i + 1, locations[i]);
    add_functions();
    for (std::size_t id = 0; id < strings_.size(); ++id) {
      message().add_string(ProfileField::string_table, valid_utf8(strings_[id]));
    }
    gzip_.add(pending_);
    return std::move(gzip_).finish();
  }

 private:
  // The writer for the next field of the whole message. The fields before it are complete, so this
  // is when they can be compressed.
  pbf_writer& message() {
    constexpr std::size_t kBatchSize = 32 << 10;
    if (pending_.size() >= kBatchSize) {
      gzip_.add(pending_);
      pending_.clear();
    }
    return writer_;
  }

  std::uint64_t string_id(std::string_view text) { return strings_.intern(text); }

  std::uint64_t function_id(const SourceLine& line) {
    const std::tuple names{string_id(line.function), string_id(line.system_name),
                           string_id(line.file)};
    return function_ids_.try_emplace(names, function_ids_.size() + 1).first->second;
  }

  void add_description() {
    using std::chrono::nanoseconds;
    for (const Type& type : profile_.types) add_value_type(ProfileField::sample_type, type);
    message().add_uint64(ProfileField::default_sample_type,
                         string_id(profile_.types[profile_.default_type].name));
    // pprof crashes on merging profiles that have no period type.
    add_value_type(ProfileField::period_type, profile_.period != 0
                                                  ? profile_.period_type
                                                  : profile_.types[profile_.default_type]);
    message().add_int64(ProfileField::period, profile_.period);
    message().add_int64(ProfileField::time_nanos,
                        nanoseconds(profile_.start.time_since_epoch()).count());
    message().add_int64(ProfileField::duration_nanos, profile_.duration.count());
    if (!profile_.title.empty())
      message().add_uint64(ProfileField::comment, string_id(profile_.title));
  }

  void add_value_type(protozero::pbf_tag_type field, const Type& type) {
    pbf_writer out(message(), field);
    out.add_uint64(ValueTypeField::type, string_id(type.name));
    out.add_uint64(ValueTypeField::unit, string_id(type.unit));
  }

  void add_sample(std::size_t sample) {
    const Samples& samples = profile_.samples;
    pbf_writer out(message(), ProfileField::sample);
    {
      protozero::packed_field_uint64 ids(out, SampleField::location_id);
      samples.for_each_location(samples.stack_of(sample),
                                [&](std::uint32_t index) { ids.add_element(index + 1); });
    }
    {
      protozero::packed_field_int64 values(out, SampleField::value);
      for (std::size_t type = 0; type < profile_.types.size(); ++type) {
        values.add_element(samples.value(sample, type));
      }
    }
    for (const Label& label : samples.labels(sample)) {
      pbf_writer label_out(out, SampleField::label);
      label_out.add_uint64(LabelField::key, string_id(label.key));
      if (label.number) {
        label_out.add_int64(LabelField::num, *label.number);
        // pprof drops a 0 that has no unit. For other numbers it takes the key as one.
        const bool needs_unit = *label.number == 0 && label.unit.empty();
        label_out.add_uint64(LabelField::num_unit, string_id(needs_unit ? label.key : label.unit));
      } else {
        label_out.add_uint64(LabelField::str, string_id(label.text));
      }
    }
  }

  void add_mapping(std::uint64_t id, const Mapping& mapping) {
    pbf_writer out(message(), ProfileField::mapping);
    out.add_uint64(MappingField::id, id);
    out.add_uint64(MappingField::memory_start, mapping.low);
    out.add_uint64(MappingField::memory_limit, mapping.high);
    out.add_uint64(MappingField::file_offset, mapping.file_offset);
    out.add_uint64(MappingField::filename, string_id(mapping.path));
    out.add_uint64(MappingField::build_id, string_id(mapping.build_id));
    // Or pprof would name unnamed functions after the nearest symbol.
    out.add_bool(MappingField::has_functions, true);
    out.add_bool(MappingField::has_filenames, mapping.has_lines);
    out.add_bool(MappingField::has_line_numbers, mapping.has_lines);
    out.add_bool(MappingField::has_inline_frames, mapping.has_lines);
  }

  void add_location(std::uint64_t id, const Location& location) {
    pbf_writer out(message(), ProfileField::location);
    out.add_uint64(LocationField::id, id);
    out.add_uint64(LocationField::mapping_id, location.mapping_id);
    out.add_uint64(LocationField::address, location.address);
    for (const SourceLine& line : location.lines) {
      pbf_writer line_out(out, LocationField::line);
      line_out.add_uint64(LineField::function_id, function_id(line));
      line_out.add_int64(LineField::line, line.line);
    }
  }

  void add_functions() {
    for (const auto& [names, id] : function_ids_) {
      pbf_writer out(message(), ProfileField::function);
      out.add_uint64(FunctionField::id, id);
      const auto [name, system_name, file] = names;
      out.add_uint64(FunctionField::name, name);
      out.add_uint64(FunctionField::system_name, system_name);
      out.add_uint64(FunctionField::filename, file);
    }
  }

  const Data& profile_;
  Gzip gzip_;
  std::string pending_;
  pbf_writer writer_{pending_};
  Interner<std::string_view> strings_;
  std::map<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>, std::uint64_t> function_ids_;
};

}  // namespace

std::optional<std::string> to_pprof(const Data& profile) { return Encoder(profile).encode(); }

}  // namespace sigwalk::internal::profile
