outferry_folder(USES admin)
