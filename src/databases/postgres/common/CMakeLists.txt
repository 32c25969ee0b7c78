outferry_folder(USES databases/sql EXPORTS PkgConfig::libpq)
