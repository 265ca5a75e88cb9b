// pprof's format: a gzipped perftools.profiles.Profile message.

#include <zlib.h>

#include <map>
#include <memory>
#include <protozero/pbf_writer.hpp>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "lib/profile/formats.h"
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

class Encoder {
 public:
  explicit Encoder(const Data& profile) : profile_(profile) {}

  std::string encode() && {
    string_id("");  // The format wants it first.
    add_description();
    for (std::size_t sample = 0; sample < profile_.samples.size(); ++sample) add_sample(sample);
    // The format wants the program first.
    const Locations& locations = profile_.locations;
    for (const bool is_program : {true, false}) {
      for (std::size_t id = 1; id <= locations.mapping_count(); ++id) {
        if (locations.mapping(id).is_program == is_program) add_mapping(id, locations.mapping(id));
      }
    }
    for (std::size_t i = 0; i < locations.size(); ++i) add_location(i + 1, locations[i]);
    add_functions();
    for (const std::string_view text : strings_) {
      message_.add_string(ProfileField::string_table, valid_utf8(text));
    }
    return std::move(bytes_);
  }

 private:
  std::uint64_t string_id(std::string_view text) {
    const auto [entry, is_new] = string_ids_.try_emplace(text, strings_.size());
    if (is_new) strings_.push_back(text);
    return entry->second;
  }

  std::uint64_t function_id(const SourceLine& line) {
    const std::tuple names{string_id(line.function), string_id(line.system_name),
                           string_id(line.file)};
    return function_ids_.try_emplace(names, function_ids_.size() + 1).first->second;
  }

  void add_description() {
    using std::chrono::nanoseconds;
    for (const Type& type : profile_.types) add_value_type(ProfileField::sample_type, type);
    message_.add_uint64(ProfileField::default_sample_type,
                        string_id(profile_.types[profile_.default_type].name));
    // pprof crashes on merging profiles that have no period type.
    add_value_type(ProfileField::period_type, profile_.period != 0
                                                  ? profile_.period_type
                                                  : profile_.types[profile_.default_type]);
    message_.add_int64(ProfileField::period, profile_.period);
    message_.add_int64(ProfileField::time_nanos,
                       nanoseconds(profile_.start.time_since_epoch()).count());
    message_.add_int64(ProfileField::duration_nanos, profile_.duration.count());
    if (!profile_.title.empty())
      message_.add_uint64(ProfileField::comment, string_id(profile_.title));
  }

  void add_value_type(protozero::pbf_tag_type field, const Type& type) {
    pbf_writer out(message_, field);
    out.add_uint64(ValueTypeField::type, string_id(type.name));
    out.add_uint64(ValueTypeField::unit, string_id(type.unit));
  }

  void add_sample(std::size_t sample) {
    const Samples& samples = profile_.samples;
    pbf_writer out(message_, ProfileField::sample);
    {
      protozero::packed_field_uint64 ids(out, SampleField::location_id);
      samples.for_each_location(sample, [&](std::uint32_t index) { ids.add_element(index + 1); });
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
    pbf_writer out(message_, ProfileField::mapping);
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
    pbf_writer out(message_, ProfileField::location);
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
      pbf_writer out(message_, ProfileField::function);
      out.add_uint64(FunctionField::id, id);
      const auto [name, system_name, file] = names;
      out.add_uint64(FunctionField::name, name);
      out.add_uint64(FunctionField::system_name, system_name);
      out.add_uint64(FunctionField::filename, file);
    }
  }

  const Data& profile_;
  std::string bytes_;
  pbf_writer message_{bytes_};
  std::vector<std::string_view> strings_;
  std::unordered_map<std::string_view, std::uint64_t> string_ids_;
  std::map<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>, std::uint64_t> function_ids_;
};

std::optional<std::string> gzip(std::string bytes) {
  constexpr int kWithGzipHeader = 16;
  z_stream stream{};
  if (bytes.size() > INT32_MAX ||
      deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + kWithGzipHeader,
                   MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
    return std::nullopt;
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, deflateEnd);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END) return std::nullopt;
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace

std::optional<std::string> to_pprof(const Data& profile) { return gzip(Encoder(profile).encode()); }

}  // namespace sigwalk::internal::profile
