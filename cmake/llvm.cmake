# The target llvm_library, for the tests and the benchmark. LLVM's own package file needs the
# development files of all that LLVM uses.
execute_process(COMMAND llvm-config --includedir --libdir OUTPUT_VARIABLE folders OUTPUT_STRIP_TRAILING_WHITESPACE)
string(REPLACE "\n" ";" folders "${folders}")
list(POP_FRONT folders headers libraries)
add_library(llvm_library SHARED IMPORTED)
set_target_properties(llvm_library PROPERTIES
  IMPORTED_LOCATION ${libraries}/libLLVM.so INTERFACE_INCLUDE_DIRECTORIES ${headers})
