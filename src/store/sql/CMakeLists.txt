find_package(nlohmann_json REQUIRED)

outferry_folder(USES store sql LIBRARIES nlohmann_json::nlohmann_json)
