# Each peer is a program that a benchmark compares the relay with.
file(GLOB peers CONFIGURE_DEPENDS peers/*.cmake field/*.cmake)
foreach(peer ${peers})
  include(${peer})
endforeach()

# Only the benchmarks need these programs, so they build the target `bench_programs`.
get_directory_property(programs BUILDSYSTEM_TARGETS)
set_target_properties(${programs} PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(bench_programs DEPENDS ${programs})
