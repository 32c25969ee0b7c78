outferry_folder(USES databases/sql auth EXPORTS PkgConfig::libpq)
