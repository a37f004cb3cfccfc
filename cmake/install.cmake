# What `cmake --install` copies. `--component program` gives the program and its licence alone, as for a container.
include(GNUInstallDirs)

install(TARGETS ulna COMPONENT program)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT program)
