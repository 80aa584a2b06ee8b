#include "store/nats/credentials.h"

#include "base/file.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum { FILE_MAX_BYTES = 1 << 20 };

#define SPACE " \t\r\n"

/* Copies the first word that begins with `start`. libnats frees `why`. */
static char *read_word(const char *path, const char *start, const char *what, char **why)
{
    struct error err;
    size_t len;
    char *text = file_read(path, FILE_MAX_BYTES, &len, &err);
    char *copy = NULL;

    if (text) {
        char *rest;
        char *word = strtok_r(text, SPACE, &rest);

        while (word && strncmp(word, start, strlen(start)) != 0)
            word = strtok_r(NULL, SPACE, &rest);
        if (!word)
            error_set(&err, "\"%s\", which NATS_CREDS names, holds no %s", path, what);
        else if (!(copy = strdup(word)))
            error_no_memory(&err);
        sodium_memzero(text, len);
        free(text);
    }
    if (!copy)
        *why = strdup(err.text);
    return copy;
}

static natsStatus give_jwt(char **jwt, char **why, void *path)
{
    *jwt = read_word(path, "eyJ", "user JWT", why);
    return *jwt ? NATS_OK : NATS_ERR;
}

static natsStatus sign(char **why, unsigned char **signature, int *len, const char *nonce,
                       void *path)
{
    char *seed = read_word(path, "SU", "user seed", why);
    natsStatus status;

    if (!seed)
        return NATS_ERR;
    status = nats_Sign(seed, nonce, signature, len);
    sodium_memzero(seed, strlen(seed));
    free(seed);
    return status;
}

natsStatus credentials_use(natsOptions *options, const char *path)
{
    return natsOptions_SetUserCredentialsCallbacks(options, give_jwt, (void *)path, sign,
                                                   (void *)path);
}
