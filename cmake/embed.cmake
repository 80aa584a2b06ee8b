# Run with cmake -DINPUT=FILE -DOUTPUT=FILE.c -DNAME=name -P: defines name[] and name_size in C.
file(READ ${INPUT} digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
file(WRITE ${OUTPUT} "#include <stddef.h>
_Alignas(8) const unsigned char ${NAME}[] = { ${bytes} };
const size_t ${NAME}_size = sizeof ${NAME};
")
