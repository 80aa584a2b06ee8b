# The lab and libmidlane share one reader and writer of the envelope.
target_sources(midlane_core PRIVATE ${PROJECT_SOURCE_DIR}/lib/envelope.c)
