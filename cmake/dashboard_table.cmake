# Run with cmake -DFOLDER=DIR -DOUTPUT=FILE.c -P: defines dashboard_files[] from the files in DIR.
set(type.html "text/html; charset=utf-8")
set(type.css "text/css; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")

file(GLOB paths RELATIVE ${FOLDER}
  ${FOLDER}/*.html ${FOLDER}/*.css ${FOLDER}/*.js ${FOLDER}/*.svg)
foreach(path ${paths})
  get_filename_component(suffix ${path} LAST_EXT)
  string(MAKE_C_IDENTIFIER "file_${path}" name)
  file(READ ${FOLDER}/${path} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  string(APPEND arrays "static const unsigned char ${name}[] = { ${bytes} };\n")
  string(APPEND rows "    { \"/${path}\", \"${type${suffix}}\", ${name}, sizeof ${name} },\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"services/dashboard/files.h\"
${arrays}const struct dashboard_file dashboard_files[] = {\n${rows}    { 0 },\n};
")
