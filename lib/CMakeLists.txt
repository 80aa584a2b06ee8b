# libmidlane, static and shared. It needs libc only.

add_library(midlane_objects OBJECT connected.c envelope.c midlane.c proxy.c)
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
