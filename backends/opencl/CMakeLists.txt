# Included by backends/CMakeLists.txt. Nothing links against OpenCL: api.c loads it when it is asked for.
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

file(GLOB_RECURSE opencl_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
target_sources(ulna_backends PRIVATE ${opencl_sources})

# kernels/NAME.* becomes ulna_cl_NAME_text.
file(GLOB opencl_kernels CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/kernels/*)
foreach(kernel ${opencl_kernels})
  get_filename_component(name ${kernel} NAME_WE)
  ulna_embed(ulna_backends ulna_cl_${name}_text ${kernel})
endforeach()
