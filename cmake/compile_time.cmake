# Most of a file's compile time goes to the standard library's headers and templates, so files share that work.
# A full build compiles each target's files as one unit. An incremental build compiles them one by one, so that
# a change recompiles little, and precompiles the headers instead.
option(OUTFERRY_INCREMENTAL "Make rebuilds quick, rather than the first build" OFF)

if(OUTFERRY_INCREMENTAL)
  # Some libraries ask for this flag, and precompiled headers serve only files that agree with them on it.
  add_compile_options(-pthread)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/precompiled.cpp CONTENT "")
  add_library(precompiled OBJECT ${PROJECT_BINARY_DIR}/generated/precompiled.cpp)
  target_precompile_headers(precompiled PRIVATE <algorithm> <atomic> <chrono> <condition_variable> <deque>
    <filesystem> <functional> <future> <map> <memory> <memory_resource> <mutex> <optional> <queue> <random> <set>
    <span> <string> <thread> <unordered_map> <variant> <vector>)
endif()

function(outferry_compile_quickly target)
  if(NOT OUTFERRY_INCREMENTAL)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  else()
    target_precompile_headers(${target} REUSE_FROM precompiled)
  endif()
endfunction()

# A build for checking is not optimised, except for the code that a simulation runs millions of times.
function(outferry_always_optimise target)
  if(NOT CMAKE_BUILD_TYPE STREQUAL "Release")
    target_compile_options(${target} PRIVATE -O1)
    # GCC refuses headers that were precompiled without optimisation.
    set_target_properties(${target} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  endif()
endfunction()
