# `cpack` in the build directory makes a .deb and a tarball of everything that is installed.
install(DIRECTORY docs/ TYPE DOC)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The sumac project" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_FILE_NAME sumac-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION
    "sumac groups, rolls up and pivots CSV files, JSON Lines and logs, exactly and
in bounded memory, on the cores of one machine or on many machines.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps sees only the libraries that are linked, not those loaded on first use.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libbrotli1, libbz2-1.0, libcurl4, libexpat1, liblz4-1, liblzma5, libzip${ZIP_ABI}, libzmq5, tzdata")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openssh-client)

include(CPack)
