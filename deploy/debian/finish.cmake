# CPack runs this between installing and packing: it makes the files what Debian's policy asks for, and finds the
# dependencies, which CPack itself cannot do for a cross build.
set(root ${CPACK_TEMPORARY_DIRECTORY})
set(doc ${root}/usr/share/doc/ulna)

macro(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endmacro()

file(RENAME ${doc}/LICENSE ${doc}/copyright)
string(TIMESTAMP seconds %s UTC)
run(date --utc --rfc-email --date=@${seconds})
file(WRITE ${doc}/changelog
     "ulna (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n  * Ulna ${CPACK_PACKAGE_VERSION}.\n\n"
     " -- ${CPACK_PACKAGE_CONTACT}  ${output}\n")
run(gzip -9n ${doc}/changelog ${root}/usr/share/man/man1/ulna.1)
run(chmod -R u=rwX,go=rX ${root})

# dpkg-shlibdeps wants a source package around it, and takes a sysroot for another package of that source.
set(source ${CPACK_TOPLEVEL_DIRECTORY}/source)
file(WRITE ${source}/debian/control "")
file(MAKE_DIRECTORY ${source}/debian/ulna/DEBIAN)
file(COPY ${root}/usr/bin/ulna DESTINATION ${source}/debian/ulna)
if(CPACK_ULNA_SYSROOT)
  set(libraries -S${CPACK_ULNA_SYSROOT})
endif()
run(env DEB_HOST_ARCH=${CPACK_DEBIAN_PACKAGE_ARCHITECTURE} dpkg-shlibdeps -O --warnings=0 ${libraries}
    ${source}/debian/ulna/ulna WORKING_DIRECTORY ${source})
string(REPLACE "shlibs:Depends=" "" depends "${output}")

# Debian 13 renamed these when time_t grew to 64 bits, and on armhf the new names do not provide the old. Ulna
# passes them no time_t, so either will do.
string(REGEX REPLACE "(libmicrohttpd12|libminizip1|libpng16-16|libuv1) (\\([^)]*\\))"
       "\\1 \\2 | \\1t64 \\2" depends "${depends}")
string(PREPEND CPACK_DEBIAN_PACKAGE_DEPENDS "${depends}, ")
