// A library whose builds differ only in their length and in the size of a frame.

extern "C" void call_back(void (*function)(void*), void* argument) {
  // Under the rule of another build, one of these would pass for the return address.
  void* volatile frame[SIGWALK_TEST_FRAME / sizeof(void*)];
  for (void* volatile& word : frame) word = __builtin_return_address(0);
  // The call in the larger build lies beyond all the code of the smaller.
  asm volatile(".rept %c0; nop; .endr" : : "i"((SIGWALK_TEST_FRAME - 256) * 16));
  function(argument);
  frame[0] = nullptr;
}
