# The labs share their two formats with libmidlane and the preload shim. The library's other parser
# is here only because fuzz targets link the core.
target_sources(midlane_core PRIVATE ${PROJECT_SOURCE_DIR}/lib/envelope.c
  ${PROJECT_SOURCE_DIR}/lib/preload/handover.c ${PROJECT_SOURCE_DIR}/lib/setting.c)
