// A library whose builds differ only in the size of a frame, and so in one rule.

extern "C" void call_back(void (*function)(void*), void* argument) {
  // Under the rule of another build, one of these would pass for the return address.
  void* volatile frame[SIGWALK_TEST_FRAME / sizeof(void*)];
  for (void* volatile& word : frame) word = __builtin_return_address(0);
  function(argument);
  frame[0] = nullptr;
}
