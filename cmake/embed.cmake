# ulna_embed(TARGET SYMBOL FILE) compiles a file into a target. C code declares it as
#     extern const unsigned char SYMBOL[];
#     extern const size_t SYMBOL_size;
# A NUL that the size does not count follows the bytes, so a text file is a C string.
function(ulna_embed target symbol file)
  get_filename_component(input ${file} ABSOLUTE)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.c)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} -DINPUT=${input} -DOUTPUT=${output} -P
            ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${input} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Embedding ${file}"
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${INPUT} digits HEX)
  string(REGEX REPLACE "(................................)" "\\1\n" digits "${digits}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${digits}")
  file(WRITE ${OUTPUT} "#include <stddef.h>\n"
                       "_Alignas(16) const unsigned char ${SYMBOL}[] = {\n${bytes}0};\n"
                       "const size_t ${SYMBOL}_size = sizeof ${SYMBOL} - 1;\n")
endif()
