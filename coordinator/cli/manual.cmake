# The built program generates the manual page and the completions, so a cross-compiled build omits them.
function(sumac_generate_file file destination)
    set(path ${PROJECT_BINARY_DIR}/share/${file})
    add_custom_command(
        OUTPUT ${path}
        COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/share
        COMMAND sumac ${ARGN} > ${path}
        DEPENDS sumac
        COMMENT "Generating ${file}")
    target_sources(manual PRIVATE ${path})
    install(FILES ${path} DESTINATION ${destination})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
    add_custom_target(manual ALL)
    sumac_generate_file(sumac.1 ${CMAKE_INSTALL_MANDIR}/man1 man)
    sumac_generate_file(sumac ${CMAKE_INSTALL_DATADIR}/bash-completion/completions completions bash)
    sumac_generate_file(_sumac ${CMAKE_INSTALL_DATADIR}/zsh/site-functions completions zsh)
    sumac_generate_file(sumac.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d completions fish)
endif()
