/* An accepted MIDLANE_PROXY has a port, and a host that was in the text. */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "setting.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct setting setting;

    if (text && midlane_setting_parse(text, &setting) && setting.kind == SETTING_HOST &&
        (setting.port == 0 || setting.host[0] == '\0' || !strstr(text, setting.host)))
        abort();
    free(text);
    return 0;
}
