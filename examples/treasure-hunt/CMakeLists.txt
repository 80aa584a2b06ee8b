# The game needs libc and libmidlane, and nothing of the midlane program.

add_executable(treasure-hunt game.c main.c match.c naive.c net.c robust.c screen.c world.c)
target_link_libraries(treasure-hunt PRIVATE midlane_static)
