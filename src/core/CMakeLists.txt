outferry_folder()
