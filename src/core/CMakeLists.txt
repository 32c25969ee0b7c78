outferry_folder()
outferry_always_optimise(outferry_core)
