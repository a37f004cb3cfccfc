# Embeds the page and the built-in model's samples in ulna_server, and writes the table of files.h.
set(type.html "text/html; charset=utf-8")
set(type.css "text/css; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")
set(type.png "image/png")
set(type.jpg "image/jpeg")

file(GLOB web_files CONFIGURE_DEPENDS web/*.html web/*.css web/*.js web/*.svg
     ${PROJECT_SOURCE_DIR}/config/digits/samples/*.png ${PROJECT_SOURCE_DIR}/config/digits/samples/*.jpg)
foreach(path IN LISTS web_files)
  get_filename_component(name ${path} NAME)
  get_filename_component(suffix ${path} LAST_EXT)
  string(MAKE_C_IDENTIFIER ulna_web_${name} symbol)
  ulna_embed(ulna_server ${symbol} ${path})
  string(APPEND web_symbols "extern const unsigned char ${symbol}[];\nextern const size_t ${symbol}_size;\n")
  string(APPEND web_rows "    {\"${name}\", \"${type${suffix}}\", ${symbol}, &${symbol}_size},\n")
endforeach()

set(web_table ${CMAKE_CURRENT_BINARY_DIR}/embedded/ulna_web_files.c)
file(CONFIGURE OUTPUT ${web_table} CONTENT [[
#include "server/web/files.h"
${web_symbols}
const ulna_web_file ulna_web_files[] = {
${web_rows}    {0},
};
]])
target_sources(ulna_server PRIVATE ${web_table})
