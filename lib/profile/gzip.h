// Compresses bytes as they come, so that they need never be in memory all at once.

#ifndef SIGWALK_LIB_PROFILE_GZIP_H_
#define SIGWALK_LIB_PROFILE_GZIP_H_

#include <zlib.h>

#include <optional>
#include <string>
#include <string_view>

namespace sigwalk::internal::profile {

class Gzip {
 public:
  Gzip();
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { deflateEnd(&stream_); }

  void add(std::string_view bytes);

  // Empty if zlib had no memory, or the input was over 2 GiB, which is protobuf's limit.
  std::optional<std::string> finish() &&;

 private:
  void compress_input(int flush);

  z_stream stream_{};
  bool has_failed_;
  std::string output_;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_GZIP_H_
