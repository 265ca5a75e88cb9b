// A library whose builds differ only in the name of a static function. GNU ld leaves symbols out of
// the build id, so the name is in the data too.

namespace plugin {
[[gnu::noinline]] static char SIGWALK_TEST_NAME(int value) { return __func__[value]; }
}  // namespace plugin

extern "C" void* hidden_function() { return reinterpret_cast<void*>(plugin::SIGWALK_TEST_NAME); }
