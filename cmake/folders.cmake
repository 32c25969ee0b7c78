# Makes the current folder a library of its .cpp files. src/store/sql becomes the target outferry_store_sql.
#
#   USES       the folders whose headers it may include, which also gives it the folders that those use
#   LIBRARIES  outside libraries that only its own files need
#   EXPORTS    outside libraries that its headers need
#   SOURCES    further files
#
# A folder can use only folders that src/CMakeLists.txt has added before it, so the layers have no cycle.
# scripts/lint/layers.py reads the same USES lists, and refuses any other include.
function(outferry_folder)
  cmake_parse_arguments(arg "" "" "USES;LIBRARIES;EXPORTS;SOURCES" ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE "/" "_" target outferry_${folder})
  set(lower_targets "")
  foreach(used ${arg_USES})
    string(REPLACE "/" "_" lower outferry_${used})
    if(NOT TARGET ${lower})
      message(FATAL_ERROR "src/${folder} cannot use src/${used}, which does not lie below it or lacks a library")
    endif()
    list(APPEND lower_targets ${lower})
  endforeach()

  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  if(NOT sources)
    add_library(${target} INTERFACE)
    target_link_libraries(${target} INTERFACE ${lower_targets} ${arg_EXPORTS})
    return()
  endif()
  add_library(${target} STATIC EXCLUDE_FROM_ALL ${sources} ${arg_SOURCES})
  target_link_libraries(${target} PUBLIC ${lower_targets} ${arg_EXPORTS} PRIVATE ${arg_LIBRARIES})
  outferry_compile_quickly(${target})
endfunction()

# Adds the adapter in src/<group>/<name> behind the option OUTFERRY_WITH_<NAME>, and registers it.
# The folder defines the function outferry::<name>::kind().
function(outferry_adapter group name default)
  string(TOUPPER ${name} upper)
  option(OUTFERRY_WITH_${upper} "Build the ${name} adapter" ${default})
  if(OUTFERRY_WITH_${upper})
    add_subdirectory(${group}/${name})
    set_property(GLOBAL APPEND PROPERTY outferry_${group} ${name})
  endif()
endfunction()

# Writes generated/<header>, which holds the given files as `constexpr Embedded <variable>[]`.
function(outferry_embed header namespace variable)
  set(entries "")
  foreach(path ${ARGN})
    file(READ ${path} content)
    get_filename_component(name ${path} NAME)
    string(APPEND entries "{\"${name}\", R\"embedded(${content})embedded\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${header} @ONLY CONTENT
       "#pragma once\n#include \"support/embedded.hpp\"\nnamespace @namespace@ {\ninline constexpr Embedded @variable@[] = {\n@entries@};\n}\n")
endfunction()

# Embeds sql/<name>/ as outferry::<name>::embedded_migrations and embedded_additions.
function(outferry_embed_schema name)
  file(GLOB migrations CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sql/${name}/[0-9]*.sql)
  outferry_embed(${name}_migrations.hpp outferry::${name} embedded_migrations ${migrations})
  file(GLOB additions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sql/${name}/additions/[0-9]*.sql)
  outferry_embed(${name}_additions.hpp outferry::${name} embedded_additions ${additions})
endfunction()
