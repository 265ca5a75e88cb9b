// Preloaded, it takes the hook away from the agent, as a program built for gprof does.

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void __gmon_start__() {}
