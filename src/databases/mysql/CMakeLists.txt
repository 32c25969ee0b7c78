pkg_check_modules(libmariadb REQUIRED IMPORTED_TARGET libmariadb>=3.1)

outferry_embed_schema(mysql)
outferry_folder(USES databases/sql auth LIBRARIES PkgConfig::libmariadb)
