# What `cmake --install` puts in place, and the Debian package.

include(GNUInstallDirs)

set(settings_table ${PROJECT_SOURCE_DIR}/docs/configuration.md)
add_custom_command(
    OUTPUT headrace.1
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/write-manual $<TARGET_FILE:headrace> >headrace.1
    DEPENDS headrace write-manual settings.awk headrace.1.in ${settings_table})
add_custom_command(
    OUTPUT headrace.conf
    COMMAND awk -v form=ini -f ${CMAKE_CURRENT_SOURCE_DIR}/settings.awk ${settings_table} |
            cat ${CMAKE_CURRENT_SOURCE_DIR}/headrace.conf.in - >headrace.conf
    DEPENDS settings.awk headrace.conf.in ${settings_table})
add_custom_target(manuals ALL DEPENDS headrace.1 headrace.conf)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(TARGETS headrace)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/headrace.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME headrace)
install(FILES ../README.md TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/headrace.conf headrace.service DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)

# Only the package writes outside the prefix.
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/headrace.conf DESTINATION /etc/headrace COMPONENT service EXCLUDE_FROM_ALL)
install(FILES headrace.service DESTINATION /lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The headrace maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "message broker for AMQP, MQTT, STOMP, XMPP, SQS and HTTP")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Services hand it messages and go on; it keeps them safe, routes them and\n\
delivers them. RabbitMQ's clients use it unchanged.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL program service)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, procps")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/*)
include(CPack)
