find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET GLOBAL hiredis)

outferry_folder(USES sinks network LIBRARIES PkgConfig::hiredis OpenSSL::SSL)
# The library sets _FILE_OFFSET_BITS, with which GCC refuses the precompiled headers.
set_target_properties(outferry_sinks_redis PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
