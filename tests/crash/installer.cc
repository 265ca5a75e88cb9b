#include <sigwalk/crash_handler.h>

[[gnu::constructor]] static void install() { sigwalk::install_crash_handler(); }
