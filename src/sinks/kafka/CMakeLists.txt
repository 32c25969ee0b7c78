pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET GLOBAL rdkafka>=2.0)

outferry_folder(USES sinks auth LIBRARIES PkgConfig::rdkafka)
