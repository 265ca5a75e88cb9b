if(NOT SIGWALK_TEST_SHIPPED_LIBRARY AND NOT "bench" IN_LIST SIGWALK_DEVELOP)
  return()  # Once is enough, but clang-tidy needs the compile commands.
endif()

foreach(linker IN ITEMS bfd gold lld mold)
  foreach(binding IN ITEMS lazy now)
    add_library(stubs_${linker}_${binding} MODULE stubs.cc)
    target_link_options(stubs_${linker}_${binding} PRIVATE -fuse-ld=${linker} LINKER:-z,${binding})
    list(APPEND plugins stubs_${linker}_${binding})
  endforeach()
endforeach()

execute_process(COMMAND llvm-config --includedir --libdir OUTPUT_VARIABLE llvm OUTPUT_STRIP_TRAILING_WHITESPACE)
string(REPLACE "\n" ";" llvm "${llvm}")
list(POP_FRONT llvm llvm_headers llvm_libraries)

add_executable(real_code assembly.cc jit.cc libraries.cc linkers.cc true_stack.cc)
compile_as_one_unit(real_code)
target_compile_options(real_code PRIVATE -O1 -fomit-frame-pointer)
target_include_directories(real_code SYSTEM PRIVATE ${llvm_headers})
target_link_libraries(real_code test_support crypto gmp openblas sqlite3 x264 ${llvm_libraries}/libLLVM.so)
add_dependencies(real_code ${plugins})
add_test(NAME real_code COMMAND real_code)
set_tests_properties(real_code PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=1)
