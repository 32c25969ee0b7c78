find_package(CURL 7.87 REQUIRED)
find_package(OpenSSL 3 REQUIRED)

add_library(outferry_webhook STATIC destination.cpp request.cpp settings.cpp signer.cpp sink.cpp transfer.cpp)
target_sources(outferry_webhook PRIVATE connections.cpp identity.cpp)
target_compile_definitions(outferry_webhook PRIVATE OUTFERRY_USER_AGENT="outferry/${PROJECT_VERSION}")
target_link_libraries(outferry_webhook PUBLIC outferry_sink_common PRIVATE CURL::libcurl OpenSSL::Crypto)
