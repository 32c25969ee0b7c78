find_package(nlohmann_json REQUIRED)

outferry_folder(USES databases/postgres/polling sources/debezium LIBRARIES nlohmann_json::nlohmann_json)
