find_package(GTest REQUIRED)
find_library(rapidcheck rapidcheck REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*_test.cpp)
add_executable(unit_tests ${unit_sources} ../src/admin/without_server.cpp)
target_link_libraries(unit_tests PRIVATE outferry_postgres outferry_routing outferry_sink_common outferry_sqlite
                                         GTest::gtest_main ${rapidcheck})
# Tests run for milliseconds, so compile time matters more.
target_compile_options(unit_tests PRIVATE -O0)

add_executable(simulation simulation/main.cpp simulation/node.cpp simulation/store.cpp simulation/world.cpp)
target_link_libraries(simulation PRIVATE outferry_core)
