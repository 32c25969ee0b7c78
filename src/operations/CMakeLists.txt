find_package(nlohmann_json REQUIRED)

outferry_folder(USES config replay EXPORTS nlohmann_json::nlohmann_json)
