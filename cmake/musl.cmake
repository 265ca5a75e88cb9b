# Builds the tests against Debian's musl. It comes with no C++ library, so they
# borrow the headers of glibc's and link none.
execute_process(COMMAND gcc -dumpversion OUTPUT_VARIABLE gcc OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND gcc -dumpmachine OUTPUT_VARIABLE triple OUTPUT_STRIP_TRAILING_WHITESPACE)

set(SIGWALK_HEADER_ONLY ON CACHE BOOL "")
set(CMAKE_CXX_COMPILER musl-gcc)
string(JOIN " " CMAKE_CXX_FLAGS_INIT
  -fno-exceptions -fno-rtti -fno-threadsafe-statics "'-D__GLIBC_PREREQ(major,minor)=0'"
  -D__locale_t=locale_t
  "-isystem /usr/include/c++/${gcc}" "-isystem /usr/include/${triple}/c++/${gcc}"
  "-idirafter /usr/include" "-idirafter /usr/include/${triple}")
