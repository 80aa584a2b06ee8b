# Runs at installation, when the prefix is known, so that another prefix needs no other build.

set(prefix "${CMAKE_INSTALL_PREFIX}")
set(root "$ENV{DESTDIR}${prefix}")
set(here "${CMAKE_CURRENT_LIST_DIR}")

# Elsewhere, neither pkg-config nor the dynamic loader looks by itself.
set(run_path "")
if(NOT prefix MATCHES "^/usr(/local)?/?$")
  set(run_path " -Wl,-rpath,\${libdir}")
  message(STATUS "For pkg-config: export PKG_CONFIG_PATH='${prefix}/lib/pkgconfig'")
endif()

function(install_template path template)
  file(READ "${here}/${template}" text)
  # The units work as they are in a clone, for a binary in /usr/local/bin.
  string(REPLACE "=/usr/local/bin/" "=@PREFIX@/bin/" text "${text}")
  string(REPLACE "@PREFIX@" "${prefix}" text "${text}")
  string(REPLACE "@RUN_PATH@" "${run_path}" text "${text}")
  string(REPLACE "@VERSION@" "${version}" text "${text}")
  message(STATUS "Installing: ${root}/${path}")
  file(WRITE "${root}/${path}" "${text}")
endfunction()

# What already has the name may be the program that midlane replaces, and its only copy.
function(install_link path target)
  set(present "")
  if(IS_SYMLINK "${root}/${path}")
    file(READ_SYMLINK "${root}/${path}" present)
  elseif(EXISTS "${root}/${path}")
    set(present "a file")
  endif()
  if("${present}" STREQUAL "")
    message(STATUS "Installing: ${root}/${path}")
    file(CREATE_LINK ${target} "${root}/${path}" SYMBOLIC)
  elseif(NOT "${present}" STREQUAL "${target}")
    message(NOTICE "Keeping ${root}/${path}, which is not midlane's. "
      "To replace it, move it away and install again.")
  endif()
endfunction()

install_template(lib/pkgconfig/midlane.pc midlane.pc.in)
install_template(lib/systemd/system/midlane.service systemd/midlane.service)
install_template(share/midlane/midlane-et.service.in systemd/midlane-et.service.in)
execute_process(COMMAND python3 -B "${here}/manual/from_help.py" "${program}" "${prefix}" "${root}"
  COMMAND_ERROR_IS_FATAL ANY)
foreach(name ddnet-proxy etrelay)
  install_link(bin/${name} midlane)
  install_link(share/man/man1/${name}.1 midlane.1)
endforeach()

# Or programs would not find libmidlane.so.1. It fails, harmlessly, for anyone but root.
if("$ENV{DESTDIR}" STREQUAL "")
  execute_process(COMMAND /sbin/ldconfig ERROR_QUIET)
endif()
