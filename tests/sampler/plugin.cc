// Built without frame pointers, so that only its own table leads out of it.

extern "C" void sampler_plugin_spin() {
  volatile unsigned scratch[64] = {};
  for (unsigned i = 0; i < 200'000; ++i) scratch[i % 64] = i + scratch[0];
}
