# What `cmake --install` copies of libulna, and the same in Debian's places for its two packages.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# In both functions, the rest of the arguments go to each rule.
function(install_licences folder)
  install(FILES LICENSE DESTINATION ${folder} ${ARGN})
  install(FILES ${CMAKE_SYSROOT}/usr/share/doc/libutf8proc-dev/copyright RENAME copyright.utf8proc
          DESTINATION ${folder} ${ARGN} OPTIONAL)
endfunction()

function(install_library folder runtime development)
  set(generated ${PROJECT_BINARY_DIR}/${development})
  install(TARGETS ulna_library EXPORT ${development}
          LIBRARY DESTINATION ${folder} COMPONENT ${runtime} NAMELINK_COMPONENT ${development} ${ARGN}
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  set(rule COMPONENT ${development} ${ARGN})
  install(FILES engine/include/ulna.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${rule})
  install(EXPORT ${development} FILE ulnaConfig.cmake NAMESPACE ulna:: DESTINATION ${folder}/cmake/ulna ${rule})
  write_basic_package_version_file(${generated}/ulnaConfigVersion.cmake COMPATIBILITY SameMajorVersion)
  install(FILES ${generated}/ulnaConfigVersion.cmake DESTINATION ${folder}/cmake/ulna ${rule})
  configure_file(cmake/ulna.pc.in ${generated}/ulna.pc @ONLY)
  install(FILES ${generated}/ulna.pc DESTINATION ${folder}/pkgconfig ${rule})
endfunction()

# The prefix may be chosen as late as the install, and need not be one that the loader searches.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(libdir "\${pcfiledir}/..")
set(includedir "\${libdir}/${to_headers}")
set(rpath "-Wl,-rpath,\${libdir} ")
install_library(${CMAKE_INSTALL_LIBDIR} library development)

set(libdir /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
set(includedir /usr/include)
set(rpath "")
install_library(lib/${CMAKE_LIBRARY_ARCHITECTURE} libulna0 libulna-dev EXCLUDE_FROM_ALL)
foreach(package libulna0 libulna-dev)
  install_licences(share/doc/${package} COMPONENT ${package} EXCLUDE_FROM_ALL)
endforeach()
install(FILES docs/library.md DESTINATION share/doc/libulna-dev COMPONENT libulna-dev EXCLUDE_FROM_ALL)
install(DIRECTORY engine/examples DESTINATION share/doc/libulna-dev COMPONENT libulna-dev EXCLUDE_FROM_ALL)
