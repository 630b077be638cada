# CPack runs this on the installed tree, before it packs it.
set(prefix ${CPACK_TEMPORARY_INSTALL_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})

function(run)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${ARGV0} failed: ${status}")
  endif()
endfunction()

# Not CPACK_STRIP_FILES: dwell uses the agent only if it is, to the byte, the one it was built with.
run(${CPACK_DWELL_STRIP} ${prefix}/bin/dwell)

set(documents ${prefix}/share/doc/dwell)
set(notice
    "\nThe program holds parts of GNU libiberty, Copyright (C) Free Software Foundation, under the\n")

function(copy_notice source name)
  if(EXISTS ${source})
    configure_file(${source} ${documents}/${name} COPYONLY)
  else()
    message(WARNING "The package lacks ${name}, since there is no ${source}. See docs/licences.md")
  endif()
endfunction()

file(GLOB recorders ${prefix}/lib/dwell/dwell-recorder-*)
if(recorders)
  file(APPEND ${documents}/LICENSE
       "\nThe static recorders hold parts of glibc and libiberty (LGPL 2.1 or later), libelf (LGPL 3 or\n"
       "later), libzstd, zlib, libdeflate, liblzma and libgcc. See notices/ and docs/licences.md.\n")
  foreach(library libelf libzstd libdeflate)
    copy_notice(/usr/share/doc/${library}-dev/copyright notices/${library})
  endforeach()
  if(NOT CPACK_GENERATOR STREQUAL DEB)
    copy_notice(/usr/share/common-licenses/LGPL-3 LGPL-3)
    copy_notice(/usr/share/common-licenses/GPL-3 GPL-3)
  endif()
endif()

if(CPACK_GENERATOR STREQUAL DEB)
  file(GLOB pages ${prefix}/share/man/man1/*.1)
  if(pages)
    run(gzip -9n ${pages})
    # Under /usr, Debian's zsh looks only here.
    file(RENAME ${prefix}/share/zsh/site-functions ${prefix}/share/zsh/vendor-completions)
  endif()
  file(RENAME ${documents}/LICENSE ${documents}/copyright)
  file(CREATE_LINK copyright ${documents}/LICENSE SYMBOLIC)
  file(APPEND ${documents}/copyright "${notice}"
       "LGPL 2.1 or later (/usr/share/common-licenses/LGPL-2.1). See docs/licences.md.\n")
else()
  # The tarball may go where the text is not, and libiberty's licence asks that it comes along.
  if(NOT EXISTS "${CPACK_DWELL_LGPL_TEXT}")
    message(FATAL_ERROR "The tarball must hold the text of the LGPL 2.1, which was not found. Name "
                        "a copy with: cmake -B build -DDWELL_LGPL_TEXT=FILE")
  endif()
  configure_file(${CPACK_DWELL_LGPL_TEXT} ${documents}/LGPL-2.1 COPYONLY)
  file(APPEND ${documents}/LICENSE "${notice}"
       "LGPL 2.1 or later (the file LGPL-2.1 beside this one). See docs/licences.md.\n")
endif()
