# The labs share their two formats with libmidlane and the preload shim.
target_sources(midlane_core PRIVATE
  ${PROJECT_SOURCE_DIR}/lib/envelope.c ${PROJECT_SOURCE_DIR}/lib/preload/handover.c)
