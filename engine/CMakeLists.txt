pkg_check_modules(MINIZIP REQUIRED IMPORTED_TARGET minizip)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ulna_engine STATIC ${sources})
target_link_libraries(ulna_engine PUBLIC PkgConfig::CJSON PkgConfig::MINIZIP Threads::Threads m)
