pkg_check_modules(shop_database REQUIRED IMPORTED_TARGET libpqxx libpq)
pkg_check_modules(shop_http REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(shop_amqp REQUIRED IMPORTED_TARGET librabbitmq)
find_package(nlohmann_json REQUIRED)
add_subdirectory(${PROJECT_SOURCE_DIR}/clients/cpp client EXCLUDE_FROM_ALL)

add_executable(shop_orders orders.cpp)
target_link_libraries(shop_orders PRIVATE outferry::client PkgConfig::shop_database PkgConfig::shop_http
                                          nlohmann_json::nlohmann_json Threads::Threads)

add_executable(shop_inventory inventory.cpp)
target_link_libraries(shop_inventory PRIVATE outferry::client PkgConfig::shop_database PkgConfig::shop_amqp
                                             nlohmann_json::nlohmann_json)

# The example shows how to use the client, and its speed does not matter.
target_compile_options(shop_orders PRIVATE -O0)
target_compile_options(shop_inventory PRIVATE -O0)
