# Hardening for every build: the daemon reads files and requests that others made. tests/deploy/test_binary.py checks it.

# The engine also goes into shared objects. Unless its functions are hidden, -fPIC would keep them from being inlined.
add_compile_options(-fPIC -fvisibility=hidden -fstack-protector-strong -fstack-clash-protection)
add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-pie> LINKER:-z,relro,-z,now,-z,noexecstack)

# Checked library calls need the optimizer, and would hide the plain calls from a sanitizer.
add_compile_options(-U_FORTIFY_SOURCE)
if(NOT ULNA_SANITIZE)
  add_compile_options($<$<NOT:$<CONFIG:Debug>>:-D_FORTIFY_SOURCE=2>)
endif()

# Both kinds of branch protection are no-ops on CPUs that lack them.
if(ULNA_ON_x86_64)
  add_compile_options(-fcf-protection)
elseif(ULNA_ON_aarch64)
  add_compile_options(-mbranch-protection=standard)
  # Arm kernels use pages of 4, 16 (Raspberry Pi 5) or 64 KiB.
  add_link_options(LINKER:-z,max-page-size=65536)
endif()

# For microkernels, which see only buffers that their drivers sized, and whose copies must stay single instructions.
set(ULNA_UNHARDENED -fno-stack-protector -fno-stack-clash-protection -U_FORTIFY_SOURCE)
