# The shared store. Debian has no static libnats, so the static build turns this off.

pkg_check_modules(LIBNATS QUIET IMPORTED_TARGET libnats)
option(MIDLANE_WITH_NATS "Share sanctions and names over NATS (needs libnats)" ${LIBNATS_FOUND})

if(MIDLANE_WITH_NATS)
  if(NOT LIBNATS_FOUND)
    message(FATAL_ERROR "MIDLANE_WITH_NATS needs libnats (install libnats-dev, or turn it off)")
  endif()
  file(GLOB nats_sources CONFIGURE_DEPENDS src/store/nats/*.c)
  target_sources(midlane_core PRIVATE ${nats_sources})
  target_compile_definitions(midlane_core PUBLIC MIDLANE_WITH_NATS)
  target_link_libraries(midlane_core PUBLIC PkgConfig::LIBNATS)
endif()
