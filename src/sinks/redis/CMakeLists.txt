find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET GLOBAL hiredis)

outferry_folder(USES sinks network LIBRARIES PkgConfig::hiredis OpenSSL::SSL)
