# midlane_with_pong is the program with one more game: the folder pong, and its row in a copy of the
# list, which the linker takes in place of the library's.
set(list ${PROJECT_SOURCE_DIR}/src/games/list.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
file(READ ${list} text)
string(REGEX REPLACE "(ROW\\([a-z0-9_]+\\))\n" "\\1 ROW(pong)\n" text "${text}")
file(CONFIGURE OUTPUT list.c CONTENT "${text}" @ONLY)

add_executable(midlane_with_pong
  ${PROJECT_SOURCE_DIR}/src/cli/main.c ${CMAKE_CURRENT_BINARY_DIR}/list.c pong/game.c)
target_compile_options(midlane_with_pong PRIVATE -Wno-unused-parameter)
target_link_libraries(midlane_with_pong PRIVATE midlane_core)

# The same for the kernel program and the list of classifiers.
if(COMMAND midlane_kernel_program)
  set(list ${PROJECT_SOURCE_DIR}/src/games/classifiers.bpf.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
  file(READ ${list} text)
  string(REPLACE "#pragma once" "#pragma once\n#include \"pong/classifier.h\"" text "${text}")
  string(REPLACE "default:" "case PONG_CLASSIFIER: return pong_classify(datagram, table); default:"
    text "${text}")
  file(CONFIGURE OUTPUT games/classifiers.bpf.h CONTENT "${text}" @ONLY)
  midlane_kernel_program(${CMAKE_CURRENT_BINARY_DIR}/forward.bpf.o
    -I${CMAKE_CURRENT_BINARY_DIR} -I${CMAKE_CURRENT_SOURCE_DIR})
  target_sources(midlane_with_pong PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/forward.bpf.o.c)
endif()
