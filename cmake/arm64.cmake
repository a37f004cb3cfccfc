# Toolchain for 64-bit Arm. deploy/cross-build makes the sysroot and passes it as CMAKE_SYSROOT.
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(triple aarch64-linux-gnu)
set(qemu qemu-aarch64)
include(${CMAKE_CURRENT_LIST_DIR}/cross.cmake)
