# Builds the dashboard's files into the program.
set(web ${PROJECT_SOURCE_DIR}/src/services/dashboard/web)
set(web_script ${PROJECT_SOURCE_DIR}/cmake/dashboard_table.cmake)
set(web_table ${PROJECT_BINARY_DIR}/dashboard_files.c)

file(GLOB web_files CONFIGURE_DEPENDS ${web}/*)
add_custom_command(OUTPUT ${web_table}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${web} -DOUTPUT=${web_table} -P ${web_script}
  DEPENDS ${web_files} ${web_script}
  COMMENT "Embedding the dashboard")
target_sources(midlane_core PRIVATE ${web_table})
