// The sigwalk command's arguments.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>
#include <exception>

#include "sigwalk/version.h"
#include "tools/record/failure.h"
#include "tools/record/record.h"

namespace sigwalk::tool {
namespace {

int run(int argc, char** argv) {
  CLI::App app("Profiles programs with the sigwalk library.", "sigwalk");
  app.set_version_flag("--version", "sigwalk " SIGWALK_VERSION_STRING);
  app.require_subcommand(1);
  RecordOptions options;
  CLI::App& command = *app.add_subcommand("record", "Sample a command and its children");
  command.add_option("-F,--frequency", options.hertz, "Samples a second of each thread's CPU time")
      ->option_text("HZ (1 to 10000, default 1000)")
      ->check(CLI::Range(1, 10'000));
  command.add_option("-o,--output", options.output, "Ends in .svg, .folded or .pb.gz")
      ->option_text("FILE (default " + options.output + ")");
  command.footer("Example: sigwalk record [-F HZ] [-o FILE] -- COMMAND [ARG...]");
  command.add_option("COMMAND", options.command, "The program and its arguments, after --");

  // CLI11 would split an argument such as [a,b], so it never sees what follows "--".
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : Failure::kOurs;
  }
  if (!options.command.empty() || end - dashes < 2) {
    throw Failure("give a command after --, as in: sigwalk record -- COMMAND [ARG...]");
  }
  options.command.assign(dashes + 1, end);
  return record(options);
}

}  // namespace
}  // namespace sigwalk::tool

int main(int argc, char** argv) {
  using sigwalk::tool::Failure;
  try {
    return sigwalk::tool::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sigwalk: %s\n", error.what());
    const auto* const failure = dynamic_cast<const Failure*>(&error);
    return failure != nullptr ? failure->exit_status() : Failure::kOurs;
  }
}
