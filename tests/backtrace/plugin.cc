extern "C" void on_load();

namespace {
[[gnu::constructor]] void load() {
  on_load();
  asm volatile("");
}
}  // namespace
