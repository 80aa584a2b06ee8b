# The programs that `python3 -m bench` drives.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(bench_peers STATIC
  peers/channel.c peers/compress.c peers/ddnet_player.c peers/ddnet_server.c peers/dialect.c
  peers/frames.c peers/idtech3.c peers/order.c peers/plain.c peers/port.c peers/samples.c)
target_include_directories(bench_peers PUBLIC .)
target_link_libraries(bench_peers PUBLIC midlane_core)
midlane_optimise(bench_peers)

foreach(program load echo strangers timer)
  add_executable(bench_${program} peers/${program}.c)
  set_target_properties(bench_${program} PROPERTIES OUTPUT_NAME ${program})
  target_link_libraries(bench_${program} PRIVATE bench_peers)
  midlane_optimise(bench_${program})
endforeach()
