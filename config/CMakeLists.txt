include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ulna_config STATIC ${sources})
target_link_libraries(ulna_config PUBLIC ulna_engine)
ulna_embed(ulna_config ulna_digits_model digits/model.tflite)
ulna_embed(ulna_config ulna_digits_labels digits/labels.txt)
