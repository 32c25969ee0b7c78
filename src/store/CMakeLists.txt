outferry_folder(USES sources)
