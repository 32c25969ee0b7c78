find_package(CURL 7.87 REQUIRED)
find_package(OpenSSL 3 REQUIRED)

outferry_folder(USES sinks network LIBRARIES CURL::libcurl OpenSSL::Crypto)
target_compile_definitions(outferry_sinks_webhook PRIVATE OUTFERRY_USER_AGENT="outferry/${PROJECT_VERSION}")
