find_package(nlohmann_json REQUIRED)

outferry_embed(known_layouts_data.hpp outferry::table known_layouts_data ${CMAKE_CURRENT_SOURCE_DIR}/known_layouts.json)
outferry_folder(USES sources/sql LIBRARIES nlohmann_json::nlohmann_json)
