# Toolchain for 32-bit Armv7. deploy/cross-build makes the sysroot and passes it as CMAKE_SYSROOT.
set(CMAKE_SYSTEM_PROCESSOR armv7l)
set(triple arm-linux-gnueabihf)
set(qemu qemu-arm)
include(${CMAKE_CURRENT_LIST_DIR}/cross.cmake)
