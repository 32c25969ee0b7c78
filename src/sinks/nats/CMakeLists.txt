pkg_check_modules(nats REQUIRED IMPORTED_TARGET GLOBAL libnats>=3.4)
find_package(OpenSSL 3 REQUIRED)
find_package(nlohmann_json REQUIRED)

outferry_folder(USES sinks network LIBRARIES PkgConfig::nats OpenSSL::SSL nlohmann_json::nlohmann_json)
