find_package(nlohmann_json REQUIRED)

add_library(outferry_sql STATIC ledger.cpp parked_events.cpp parked_table.cpp pipelines.cpp schema.cpp shards.cpp
                                marked_rows.cpp polling.cpp statement.cpp status.cpp)
target_sources(outferry_sql PRIVATE inbox.cpp parked_ranges.cpp repairs.cpp stored_sink.cpp shared_rows.cpp)
target_sources(outferry_sql PRIVATE bookmark.cpp odd_answer.cpp words.cpp)
target_link_libraries(outferry_sql PUBLIC outferry_support PRIVATE nlohmann_json::nlohmann_json)
