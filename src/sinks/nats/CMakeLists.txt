pkg_check_modules(nats REQUIRED IMPORTED_TARGET GLOBAL libnats>=3.4)
find_package(OpenSSL 3 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(outferry_nats STATIC answers.cpp api.cpp connection.cpp destination.cpp envelope.cpp settings.cpp sink.cpp
                                 streams.cpp)
target_link_libraries(outferry_nats PUBLIC outferry_sink_common
                                    PRIVATE outferry_url PkgConfig::nats OpenSSL::Crypto nlohmann_json::nlohmann_json)
