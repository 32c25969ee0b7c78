outferry_folder(USES sinks sources SOURCES schemas/checker.cpp)

option(OUTFERRY_WITH_SCHEMAS "Check payloads against JSON Schemas" ${OUTFERRY_ALL_ADAPTERS})
if(OUTFERRY_WITH_SCHEMAS)
  find_package(nlohmann_json REQUIRED)
  find_path(valijson_headers valijson/validator.hpp REQUIRED)
  pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
  # re2.pc may name an older C++ standard.
  list(FILTER re2_CFLAGS_OTHER EXCLUDE REGEX "^-std=")
  set_property(TARGET PkgConfig::re2 PROPERTY INTERFACE_COMPILE_OPTIONS ${re2_CFLAGS_OTHER})
  target_sources(outferry_routing PRIVATE schemas/deadline.cpp schemas/document.cpp schemas/keywords.cpp
                                          schemas/schemas.cpp)
  target_include_directories(outferry_routing SYSTEM PRIVATE ${valijson_headers})
  # Without this definition, valijson aborts on a bad schema.
  target_compile_definitions(outferry_routing PRIVATE VALIJSON_USE_EXCEPTIONS=1)
  target_link_libraries(outferry_routing PRIVATE nlohmann_json::nlohmann_json PkgConfig::re2)
else()
  target_sources(outferry_routing PRIVATE schemas/absent.cpp)
endif()
