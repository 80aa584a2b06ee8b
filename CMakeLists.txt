cmake_minimum_required(VERSION 3.20)
project(midlane VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "midlane runs on Linux only")
endif()

include(cmake/compiler.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(DEPENDENCIES REQUIRED IMPORTED_TARGET
  libevent_core libevent_extra jansson libsodium libmd libpcre2-8)

# Everything but main(), so that tests and fuzz targets link what the program runs. A folder
# that needs an optional library is added by that library's file in cmake/features.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli/main\\.c$|store/nats/|relay/offload/)")
add_library(midlane_core STATIC ${core_sources})
target_include_directories(midlane_core PUBLIC src lib)
target_compile_definitions(midlane_core PUBLIC MIDLANE_VERSION="${PROJECT_VERSION}")
target_link_libraries(midlane_core PUBLIC PkgConfig::DEPENDENCIES Threads::Threads m)
midlane_optimise(midlane_core)

file(GLOB features CONFIGURE_DEPENDS cmake/features/*.cmake)
foreach(feature ${features})
  include(${feature})
endforeach()

if(EXISTS ${PROJECT_SOURCE_DIR}/src/cli/main.c)
  add_executable(midlane src/cli/main.c)
  target_link_libraries(midlane PRIVATE midlane_core)
  midlane_optimise(midlane)
endif()

foreach(part lib examples/treasure-hunt bench tests)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
