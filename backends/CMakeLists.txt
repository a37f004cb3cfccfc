file(GLOB sources CONFIGURE_DEPENDS *.c reference/*.c)
add_subdirectory(cpu)
add_library(ulna_backends STATIC ${sources})
target_link_libraries(ulna_backends PUBLIC ulna_engine PRIVATE ulna_cpu)
