# Each NAME_fuzzer.cc is a target. Its first inputs, if any, are in corpus/NAME/.
set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cc)
foreach(source IN LISTS sources)
  get_filename_component(fuzzer ${source} NAME_WE)
  add_executable(${fuzzer} ${source})
  target_compile_options(${fuzzer} PRIVATE -g ${sanitize})
  target_link_libraries(${fuzzer} PRIVATE sigwalk::core Threads::Threads ${sanitize})
endforeach()

# The library has neither coverage nor sanitizers, so its parsers are compiled anew.
set(parser eh_frame.cc table_builder.cc)
list(TRANSFORM parser PREPEND ${PROJECT_SOURCE_DIR}/lib/unwind_tables/)
target_sources(eh_frame_fuzzer PRIVATE ${parser})
set(symbols ${PROJECT_SOURCE_DIR}/lib/symbols)
target_sources(demangle_fuzzer PRIVATE ${symbols}/demangle.cc ${symbols}/mangling.cc)
target_sources(elf_file_fuzzer PRIVATE ${symbols}/elf_file.cc)
