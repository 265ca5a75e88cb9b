#include "lib/profile/gzip.h"

#include <cstdint>
#include <utility>

namespace sigwalk::internal::profile {

Gzip::Gzip() {
  constexpr int kWithGzipHeader = 16;
  has_failed_ =
      deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + kWithGzipHeader,
                   MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK;
}

void Gzip::add(std::string_view bytes) {
  if (stream_.total_in + bytes.size() > INT32_MAX) has_failed_ = true;
  stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream_.avail_in = static_cast<uInt>(bytes.size());
  compress_input(Z_NO_FLUSH);
}

std::optional<std::string> Gzip::finish() && {
  compress_input(Z_FINISH);
  if (has_failed_) return std::nullopt;
  return std::move(output_);
}

void Gzip::compress_input(int flush) {
  // The caller may be on a fiber's small stack, so zlib writes straight into the string.
  constexpr uInt kStep = 16 << 10;
  while (!has_failed_) {
    output_.resize(stream_.total_out + kStep);
    stream_.next_out = reinterpret_cast<Bytef*>(&output_[stream_.total_out]);
    stream_.avail_out = kStep;
    has_failed_ = deflate(&stream_, flush) == Z_STREAM_ERROR;
    // zlib leaves room unused only when it has no more to write.
    if (stream_.avail_out != 0) break;
  }
  output_.resize(stream_.total_out);
}

}  // namespace sigwalk::internal::profile
