# --offload needs libbpf, and clang to compile the kernel program.
option(MIDLANE_WITH_OFFLOAD "Build --offload, if libbpf and clang are there" ON)

set(offload_dir ${PROJECT_SOURCE_DIR}/src/offload/kernel)
if(MIDLANE_WITH_OFFLOAD)
  pkg_check_modules(LIBBPF IMPORTED_TARGET libbpf>=1.0)
  find_program(BPF_COMPILER clang)
endif()
if(NOT MIDLANE_WITH_OFFLOAD OR NOT LIBBPF_FOUND OR NOT BPF_COMPILER)
  message(STATUS "Building without --offload")
  target_sources(midlane_core PRIVATE ${offload_dir}/absent.c)
  return()
endif()

# Compiles the kernel program to PROGRAM, and embeds that in PROGRAM.c. Further arguments are flags.
function(midlane_kernel_program program)
  add_custom_command(OUTPUT ${program}.c
    COMMAND ${BPF_COMPILER} -target bpf -std=gnu17 -O2 -g -Wall -Wextra -Werror -ffreestanding
      -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=.
      -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE} ${LIBBPF_CFLAGS} ${ARGN}
      -I${PROJECT_SOURCE_DIR}/src -MMD -MF ${program}.d -MT ${program}.c
      -c ${offload_dir}/forward.bpf.c -o ${program}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${program} -DOUTPUT=${program}.c -DNAME=forward_program
      -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${offload_dir}/forward.bpf.c
    DEPFILE ${program}.d
    COMMENT "Compiling the kernel program")
endfunction()

set(program ${PROJECT_BINARY_DIR}/forward.bpf.o)
midlane_kernel_program(${program})
target_sources(midlane_core PRIVATE ${offload_dir}/forwarder.c ${offload_dir}/hook.c
  ${offload_dir}/screen_maps.c ${program}.c)
target_link_libraries(midlane_core PUBLIC PkgConfig::LIBBPF)
target_compile_definitions(midlane_core PUBLIC MIDLANE_WITH_OFFLOAD)
