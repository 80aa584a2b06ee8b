# libmidlane, static and shared, and the preload shim. They need libc only.

add_library(midlane_objects OBJECT connected.c envelope.c midlane.c proxy.c setting.c)
target_include_directories(midlane_objects PUBLIC ${PROJECT_SOURCE_DIR}/include)
set_target_properties(midlane_objects PROPERTIES C_VISIBILITY_PRESET hidden)

add_library(midlane_static STATIC)
add_library(midlane_shared SHARED)
foreach(target midlane_static midlane_shared)
  target_link_libraries(${target} PUBLIC midlane_objects Threads::Threads)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME midlane)
endforeach()
# The soname changes only if midlane.h does so incompatibly, whatever the program's version.
set_target_properties(midlane_shared PROPERTIES VERSION 1.0.0 SOVERSION 1)

# The shim that `midlane run` preloads. A sanitizer's runtime cannot be loaded into an ordinary
# program that way, so the shim is built without one.
file(GLOB preload_sources CONFIGURE_DEPENDS preload/*.c)
add_library(midlane_preload MODULE ${preload_sources} envelope.c)
target_include_directories(midlane_preload PRIVATE .)
target_link_libraries(midlane_preload PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(midlane_preload PRIVATE -fno-sanitize=all)
target_link_options(midlane_preload PRIVATE -fno-sanitize=all LINKER:-z,defs)
set_target_properties(midlane_preload PROPERTIES
  OUTPUT_NAME midlane-preload C_VISIBILITY_PRESET hidden)
add_dependencies(midlane midlane_preload)
