outferry_folder(USES store/sql)
