# What `make install` installs; `uninstall` beside this file undoes it. The folders are fixed
# because `midlane run` looks for its shim in ../lib/midlane.

set(top ${PROJECT_SOURCE_DIR})

install(TARGETS midlane treasure-hunt DESTINATION bin)
install(TARGETS midlane_shared midlane_static DESTINATION lib)
install(TARGETS midlane_preload DESTINATION lib/midlane)
install(FILES ${top}/include/midlane.h DESTINATION include)
install(DIRECTORY ${top}/docs ${top}/examples DESTINATION share/doc/midlane)
install(FILES ${top}/README.md ${top}/LICENSE-APACHE ${top}/LICENSE-MIT ${top}/LICENSE-UNICODE
  DESTINATION share/doc/midlane)
install(FILES systemd/offload.conf DESTINATION share/midlane)

install(CODE "
  set(version ${PROJECT_VERSION})
  set(program \"$<TARGET_FILE:midlane>\")")
install(SCRIPT generate.cmake)
