outferry_folder(USES sources/sql)
