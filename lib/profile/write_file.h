#ifndef SIGWALK_LIB_PROFILE_WRITE_FILE_H_
#define SIGWALK_LIB_PROFILE_WRITE_FILE_H_

#include <string>
#include <string_view>
#include <system_error>

namespace sigwalk::internal::profile {

// Neither lets SIGPIPE or SIGXFSZ reach the host.

std::error_code write_all(int descriptor, std::string_view bytes);

// After an error, an earlier file is as it was.
std::error_code replace_file(const std::string& path, std::string_view bytes);

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_WRITE_FILE_H_
