pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support CONFIGURE_DEPENDS unit/support/*.c)
add_library(ulna_test_support STATIC ${support})
target_link_libraries(ulna_test_support PUBLIC ulna_backends $<TARGET_NAME_IF_EXISTS:ulna_server> PkgConfig::CMOCKA)

# Each unit/NAME_test.c is a program, and a test called NAME.
file(GLOB suites CONFIGURE_DEPENDS unit/*_test.c)
foreach(suite ${suites})
  get_filename_component(program ${suite} NAME_WE)
  string(REGEX REPLACE "_test$" "" name ${program})
  add_executable(${program} ${suite})
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${program} PRIVATE ulna_test_support)
  if(name MATCHES "^optimize")
    target_link_options(${program} PRIVATE LINKER:--wrap=ulna_region_array,--wrap=ulna_blob_create)
  endif()
  add_test(NAME ${name} COMMAND ${program} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

if(ULNA_ON_x86_64 OR ULNA_ON_aarch64 OR ULNA_ON_armhf)
  add_executable(bench-kernels bench/kernels.c)
  target_link_libraries(bench-kernels PRIVATE ulna_backends)
  target_compile_options(bench-kernels PRIVATE "$<$<BOOL:${ULNA_ON_armhf}>:-march=armv7-a;-mfpu=neon>")
endif()

add_subdirectory(fuzz)
