#include "base/source_file.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"

#include <string.h>

bool source_file_is_named_as(const char *path, enum source_file_kinds kinds) {
    static const char compiled[] =
        " c h cc cp cpp cxx c++ cppm ixx hh hp hpp hxx h++ tcc tpp txx ipp inl inc def i ii m mm"
        " cu cuh s asm rs go d di zig nim v odin swift f for ftn fpp f77 f90 f95 f03 f08 adb ads"
        " pas pp ml hs cr vala jl scm ss sld six gs y++ lpp l++ pyx pxd pxi y yy ypp l ll lex rl re"
        " js mjs cjs ts java kt cs lua ";
    static const char scripts[] = " py rb php pl pm r tcl jsx tsx dart scala clj groovy fs vb erl"
                                  " ex exs el lisp rkt ";
    const char *name = file_base_name(path), *dot = strrchr(name, '.');
    /* The headers of the C++ library and of Eigen have no extension. */
    if (!dot) return strstr(path, "/include/");
    if (dot == name || strchr(dot, ' ')) return false;
    AUTO_FREE char *word = memory_format(" %s ", dot + 1);
    return strcasestr(compiled, word) || (kinds == SOURCE_FILE_ANY && strcasestr(scripts, word));
}
