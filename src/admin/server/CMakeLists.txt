find_package(civetweb REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(prometheus-cpp REQUIRED)

file(GLOB console_files CONFIGURE_DEPENDS ../console/*)
outferry_embed(console_files.hpp outferry::admin console_files ${console_files})

outferry_folder(USES admin LIBRARIES civetweb::civetweb OpenSSL::Crypto prometheus-cpp::core)
target_compile_definitions(outferry_admin_server PRIVATE OUTFERRY_VERSION="${PROJECT_VERSION}")
