namespace {
[[gnu::noinline]] void store_in_plugin(volatile int* place) { *place = 1; }
}  // namespace

extern "C" void enter_plugin(volatile int* place) {
  store_in_plugin(place);
  asm volatile("");
}
