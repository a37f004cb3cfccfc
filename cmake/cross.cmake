# What the toolchain files share. They set `triple` and `qemu`.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER ${triple}-gcc)

# Programs are the host's, everything else is the sysroot's.
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_SYSROOT}/usr/lib/${triple}/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)

# `qemu [-cpu CPU] PROGRAM` in the build folder runs a program against the sysroot.
set(CMAKE_CROSSCOMPILING_EMULATOR ${CMAKE_BINARY_DIR}/qemu)
file(WRITE ${CMAKE_CROSSCOMPILING_EMULATOR} "#!/bin/sh\nexec ${qemu} -L '${CMAKE_SYSROOT}' \"$@\"\n")
execute_process(COMMAND chmod +x ${CMAKE_CROSSCOMPILING_EMULATOR})
