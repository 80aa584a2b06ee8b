# The library that the end-to-end tests preload. It runs before a sanitizer has set itself up.
add_library(faults MODULE faults.c)
target_compile_options(faults PRIVATE -fno-sanitize=all -fno-builtin)
target_link_options(faults PRIVATE -fno-sanitize=all)
