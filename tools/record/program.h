// Finds the program to run, and refuses one that the agent cannot get into.

#ifndef SIGWALK_TOOLS_RECORD_PROGRAM_H_
#define SIGWALK_TOOLS_RECORD_PROGRAM_H_

#include <string>

namespace sigwalk::tool {

// Searches PATH as a shell does. Returns the path, or throws a Failure that names the cause.
std::string find_program(const std::string& name);

// Why the loader would not preload the agent, such as "is set-uid"; or null.
const char* obstacle_in(const std::string& path);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_PROGRAM_H_
