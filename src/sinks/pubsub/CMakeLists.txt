pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2)
outferry_folder(USES sinks auth LIBRARIES PkgConfig::nghttp2)
