# unit/FOLDER/NAME_test.c becomes tests/FOLDER_NAME_test; fuzz/NAME_fuzz.c becomes
# tests/NAME_fuzz, linked with libFuzzer or else with a main() that replays fuzz/corpus/NAME.

if(NOT MIDLANE_TESTS AND NOT MIDLANE_FUZZ)
  return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS unit/support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC unit)
target_compile_definitions(test_support PUBLIC
  TEST_DATA_DIR="${CMAKE_CURRENT_SOURCE_DIR}/data" SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC midlane_core PkgConfig::CMOCKA)

enable_testing()

file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*_fuzz.c)
foreach(source ${fuzz_sources})
  get_filename_component(target ${source} NAME_WE)
  string(REGEX REPLACE "_fuzz$" "" parser ${target})
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE test_support)
  if(MIDLANE_FUZZ)
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${target} PRIVATE fuzz/replay.c)
    add_test(NAME ${target} COMMAND ${target} ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus/${parser})
  endif()
endforeach()

if(MIDLANE_FUZZ)
  return()
endif()

add_subdirectory(faults)
add_subdirectory(games)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit
  unit/*_test.c)
foreach(source ${unit_sources})
  string(REGEX REPLACE "\\.c$" "" target ${source})
  string(REPLACE "/" "_" target ${target})
  add_executable(${target} unit/${source})
  # Every cmocka test takes a state argument, wanted or not.
  target_compile_options(${target} PRIVATE -Wno-unused-parameter)
  target_link_libraries(${target} PRIVATE test_support)
  add_test(NAME ${target} COMMAND ${target})
endforeach()
