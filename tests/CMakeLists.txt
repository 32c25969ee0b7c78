find_package(GTest REQUIRED)
find_library(rapidcheck rapidcheck REQUIRED)

# Most tests run for milliseconds, so their compile time matters more than their speed.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE outferry_admin outferry_databases_mysql outferry_databases_postgres
                                         outferry_databases_sqlite GTest::gtest_main ${rapidcheck})
target_compile_options(unit_tests PRIVATE -O0)
outferry_compile_quickly(unit_tests)

# These two drive the core through hours of simulated time.
file(GLOB core_sources CONFIGURE_DEPENDS core/*.cpp)
add_executable(core_tests ${core_sources})
target_link_libraries(core_tests PRIVATE outferry_core GTest::gtest_main)

file(GLOB simulation_sources CONFIGURE_DEPENDS simulation/*.cpp)
add_executable(simulation ${simulation_sources})
target_link_libraries(simulation PRIVATE outferry_core)
outferry_compile_quickly(simulation)

foreach(target core_tests simulation)
  outferry_always_optimise(${target})
endforeach()
