// Code that is never run. Its builds differ only in the size of the frame that its rule gives.

extern "C" void bare_rule() {
  asm(".cfi_def_cfa_offset %c0; nop; nop; nop; nop" : : "i"(SIGWALK_TEST_FRAME));
}
