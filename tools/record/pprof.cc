// pprof's format: a gzipped perftools.profiles.Profile message.

#define ZLIB_CONST
#include <zlib.h>

#include <map>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "tools/record/failure.h"
#include "tools/record/formats.h"
#include "tools/record/text.h"

namespace sigwalk::tool {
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
    period_type = 11,
    period,
    comment
  };
};
struct ValueTypeField {
  enum { type = 1, unit };
};
struct SampleField {
  enum { location_id = 1, value };
};
struct MappingField {
  enum { id = 1, memory_start, memory_limit, file_offset, filename, build_id, has_functions };
};
struct LocationField {
  enum { id = 1, mapping_id, address, line };
};
struct LineField {
  enum { function_id = 1, line };
};
struct FunctionField {
  enum { id = 1, name, filename = 4 };
};

class Encoder {
 public:
  std::string encode(const Profile& profile) && {
    string_id("");  // The format wants it first.
    add_value_type(ProfileField::sample_type, "samples", "count");
    add_value_type(ProfileField::sample_type, "cpu", "nanoseconds");
    add_value_type(ProfileField::period_type, "cpu", "nanoseconds");
    message_.add_int64(ProfileField::period, profile.period.count());
    message_.add_uint64(ProfileField::comment, string_id(profile.command));
    for (const Stack& stack : profile.stacks) add_sample(stack);
    std::uint64_t id = 0;
    for (const Mapping& mapping : profile.mappings) add_mapping(++id, mapping);
    id = 0;
    for (const Location& location : profile.locations) add_location(++id, location);
    add_functions();
    for (const std::string_view text : strings_) {
      message_.add_string(ProfileField::string_table, valid_utf8(text));
    }
    return std::move(bytes_);
  }

 private:
  std::uint64_t string_id(std::string_view text) {
    const auto [entry, is_new] = string_ids_.emplace(text, strings_.size());
    if (is_new) strings_.push_back(text);
    return entry->second;
  }

  std::uint64_t function_id(const SourceLine& line) {
    const std::pair name_and_file{string_id(line.function), string_id(line.file)};
    return function_ids_.emplace(name_and_file, function_ids_.size() + 1).first->second;
  }

  void add_value_type(protozero::pbf_tag_type field, const char* type, const char* unit) {
    pbf_writer out(message_, field);
    out.add_uint64(ValueTypeField::type, string_id(type));
    out.add_uint64(ValueTypeField::unit, string_id(unit));
  }

  void add_sample(const Stack& stack) {
    pbf_writer out(message_, ProfileField::sample);
    {
      protozero::packed_field_uint64 ids(out, SampleField::location_id);
      for (const std::uint32_t index : stack.locations) ids.add_element(index + 1);
    }
    out.add_uint64(SampleField::value, stack.tally.samples);
    out.add_int64(SampleField::value, stack.tally.time.count());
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
    for (const auto& [name_and_file, id] : function_ids_) {
      pbf_writer out(message_, ProfileField::function);
      out.add_uint64(FunctionField::id, id);
      out.add_uint64(FunctionField::name, name_and_file.first);
      out.add_uint64(FunctionField::filename, name_and_file.second);
    }
  }

  std::string bytes_;
  pbf_writer message_{bytes_};
  std::vector<std::string_view> strings_;
  std::map<std::string_view, std::uint64_t> string_ids_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> function_ids_;
};

std::string gzip(const std::string& bytes) {
  constexpr int kWithGzipHeader = 16;
  z_stream stream{};
  if (bytes.size() > INT32_MAX ||
      deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + kWithGzipHeader,
                   MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw Failure("the profile is too large to compress");
  }
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  const int result = deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (result != Z_STREAM_END) throw Failure("cannot compress the profile");
  return packed;
}

}  // namespace

std::string to_pprof(const Profile& profile) { return gzip(Encoder().encode(profile)); }

}  // namespace sigwalk::tool
