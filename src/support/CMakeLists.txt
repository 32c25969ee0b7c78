find_package(fmt REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)

outferry_folder(USES core EXPORTS fmt::fmt Threads::Threads LIBRARIES OpenSSL::Crypto simdjson::simdjson spdlog::spdlog)
