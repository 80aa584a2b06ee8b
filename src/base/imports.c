#include "base/imports.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct request {
    const char *library;
    const struct import *imports;
    size_t count;
};

/* Addresses in it are offsets from `base`. */
struct library {
    char *base;
    uintptr_t dynamic[DT_NUM];
    uintptr_t read_only_from;
    uintptr_t read_only_to;
};

static uintptr_t page_of(uintptr_t offset)
{
    return offset - offset % (uintptr_t)getpagesize();
}

static struct library read_library(const struct dl_phdr_info *info)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives it as a number. */
    struct library library = { .base = (char *)info->dlpi_addr };

    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

        if (segment->p_type == PT_GNU_RELRO) {
            library.read_only_from = page_of(segment->p_vaddr);
            library.read_only_to = page_of(segment->p_vaddr + segment->p_memsz);
        } else if (segment->p_type == PT_DYNAMIC) {
            for (const ElfW(Dyn) *entry = (void *)(library.base + segment->p_vaddr);
                 entry->d_tag != DT_NULL; entry++) {
                uintptr_t value = entry->d_un.d_val;

                /* Some loaders have added the base already. */
                if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
                    library.dynamic[entry->d_tag] =
                        value < info->dlpi_addr ? value : value - info->dlpi_addr;
            }
        }
    }
    return library;
}

static void set_slot(const struct library *library, uintptr_t slot, void (*function)(void))
{
    bool read_only = slot >= library->read_only_from && slot < library->read_only_to;
    char *page = library->base + page_of(slot);

    if (read_only && mprotect(page, (size_t)getpagesize(), PROT_READ | PROT_WRITE) != 0)
        return;
    memcpy(library->base + slot, &function, sizeof function);
    if (read_only)
        mprotect(page, (size_t)getpagesize(), PROT_READ);
}

static void replace_calls(const struct library *library, const struct request *request)
{
    const Elf64_Rela *calls = (void *)(library->base + library->dynamic[DT_JMPREL]);
    const Elf64_Sym *symbols = (void *)(library->base + library->dynamic[DT_SYMTAB]);
    const char *names = library->base + library->dynamic[DT_STRTAB];

    if (sizeof(void *) != sizeof calls->r_offset || library->dynamic[DT_PLTREL] != DT_RELA)
        return;
    for (size_t call = 0; call < library->dynamic[DT_PLTRELSZ] / sizeof *calls; call++) {
        const char *name = names + symbols[ELF64_R_SYM(calls[call].r_info)].st_name;

        for (size_t i = 0; i < request->count; i++)
            if (strcmp(name, request->imports[i].name) == 0)
                set_slot(library, calls[call].r_offset, request->imports[i].replacement);
    }
}

static int visit(struct dl_phdr_info *info, size_t size, void *arg)
{
    const struct request *request = arg;
    struct library library;

    (void)size;
    if (!strstr(info->dlpi_name, request->library))
        return 0;
    library = read_library(info);
    replace_calls(&library, request);
    return 1;
}

void imports_replace(const char *library, const struct import *imports, size_t count)
{
    dl_iterate_phdr(visit, &(struct request){ library, imports, count });
}
