find_package(ZLIB REQUIRED)
find_package(simdjson REQUIRED)

outferry_folder(USES support LIBRARIES ZLIB::ZLIB simdjson::simdjson)
