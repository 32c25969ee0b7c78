pkg_check_modules(rabbitmq REQUIRED IMPORTED_TARGET GLOBAL librabbitmq>=0.11)
find_package(OpenSSL 3 REQUIRED)

outferry_folder(USES sinks network LIBRARIES PkgConfig::rabbitmq OpenSSL::SSL)
