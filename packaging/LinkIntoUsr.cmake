# Run by CPack on the staged package: makes `weft`, its manual and its completion available with no
# change to anyone's PATH. The fi_* tools stay under the prefix, because libfabric-bin owns those names.
foreach(file bin/weft share/man/man1/weft.1 share/bash-completion/completions/weft)
  set(link ${CPACK_TEMPORARY_DIRECTORY}/usr/${file})
  cmake_path(GET link PARENT_PATH directory)
  file(MAKE_DIRECTORY ${directory})
  file(CREATE_LINK ${CPACK_PACKAGING_INSTALL_PREFIX}/${file} ${link} SYMBOLIC)
endforeach()
