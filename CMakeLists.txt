cmake_minimum_required(VERSION 3.20)
project(midlane VERSION 0.2.0 LANGUAGES C)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "midlane runs on Linux only")
endif()

include(cmake/compiler.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
if(MIDLANE_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()
pkg_check_modules(DEPENDENCIES REQUIRED IMPORTED_TARGET
  libevent_extra libevent_openssl libevent_core libssl libcrypto jansson
  libsodium libmd libpcre2-8 libseccomp)

# Everything but main(), so that tests and fuzz targets link what the program runs. A folder
# that needs an optional library is added by that library's file in cmake/features.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli/main\\.c$|store/nats/|offload/kernel/)")
add_library(midlane_core STATIC ${core_sources})
target_include_directories(midlane_core PUBLIC src lib)
target_compile_definitions(midlane_core PUBLIC MIDLANE_VERSION="${PROJECT_VERSION}")
target_link_libraries(midlane_core PUBLIC PkgConfig::DEPENDENCIES Threads::Threads m)
midlane_optimise(midlane_core)

file(GLOB features CONFIGURE_DEPENDS cmake/features/*.cmake)
foreach(feature ${features})
  include(${feature})
endforeach()

add_executable(midlane src/cli/main.c)
target_link_libraries(midlane PRIVATE midlane_core)
midlane_optimise(midlane)
# The linker warns of libevent's calls to getaddrinfo(), which midlane gives only numeric addresses.
if(MIDLANE_STATIC)
  # An archive does not name the libraries that it needs. -static-pie goes here, not among the link
  # options, because a later -pie would cancel it.
  target_link_libraries(midlane_core PUBLIC ${LIBBPF_STATIC_LIBRARIES} -static-pie)
endif()

foreach(part lib examples/treasure-hunt bench tests packaging)
  add_subdirectory(${part})
endforeach()
