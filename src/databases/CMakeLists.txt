outferry_folder(USES store)
