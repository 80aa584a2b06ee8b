#include "setting.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool copy_trimmed(char out[SETTING_MAX], const char *text)
{
    size_t len;

    while (isspace((unsigned char)*text))
        text++;
    len = strlen(text);
    while (len > 0 && isspace((unsigned char)text[len - 1]))
        len--;
    if (len >= SETTING_MAX)
        return false;
    memcpy(out, text, len);
    out[len] = '\0';
    return true;
}

static bool parse_port(const char *text, uint16_t *port)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);

    *port = (uint16_t)value;
    return isdigit((unsigned char)*text) && *end == '\0' && value >= 1 && value <= UINT16_MAX;
}

static bool remove_brackets(char *host)
{
    size_t len = strlen(host);

    if (len < 3 || host[len - 1] != ']')
        return false;
    host[len - 1] = '\0';
    memmove(host, &host[1], len - 1);
    return true;
}

bool midlane_setting_parse(const char *text, struct setting *setting)
{
    char *host = setting->host;
    char *colon;

    if (!copy_trimmed(host, text))
        return false;
    if (host[0] == '\0' || strcasecmp(host, "off") == 0) {
        setting->kind = host[0] ? SETTING_OFF : SETTING_DEFAULT;
        return true;
    }
    setting->kind = SETTING_HOST;
    colon = strrchr(host, ':');
    if (!colon || colon == host || !parse_port(&colon[1], &setting->port))
        return false;
    *colon = '\0';
    return host[0] == '[' ? remove_brackets(host) : !strchr(host, ':');
}
