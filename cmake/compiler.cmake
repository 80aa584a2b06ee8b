# Language level, warnings, hardening and sanitizers for everything in the tree.

option(MIDLANE_WERROR "Treat warnings as errors" OFF)
option(MIDLANE_TESTS "Build the unit tests and the fuzz corpus replayers" OFF)
option(MIDLANE_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
option(MIDLANE_STATIC "Link the program statically (needs MIDLANE_WITH_NATS=OFF)" OFF)
set(MIDLANE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Assertions stay on: they state only what our own code guarantees.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g")

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include(CheckPIESupported)
check_pie_supported()

add_compile_definitions(_GNU_SOURCE)
add_compile_options(
  -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings
  -Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough -Wno-missing-field-initializers)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # Text for people is cut to fit on purpose.
  add_compile_options(-Wno-format-truncation)
endif()
if(MIDLANE_WERROR)
  add_compile_options(-Werror)
endif()

if(MIDLANE_SANITIZE)
  add_compile_options(-O1 -fsanitize=${MIDLANE_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${MIDLANE_SANITIZE})
else()
  add_compile_options(-U_FORTIFY_SOURCE $<$<CONFIG:Release>:-D_FORTIFY_SOURCE=2>
    -fstack-protector-strong -fstack-clash-protection)
  add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack)
endif()
if(MIDLANE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# The packet path crosses many small files; link-time optimisation lets it inline across them.
include(CheckIPOSupported)
check_ipo_supported(RESULT midlane_has_lto)
function(midlane_optimise target)
  if(midlane_has_lto AND NOT MIDLANE_SANITIZE AND NOT MIDLANE_TESTS)
    set_property(TARGET ${target} PROPERTY INTERPROCEDURAL_OPTIMIZATION ON)
  endif()
endfunction()
